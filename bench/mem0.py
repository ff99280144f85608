"""Erases 1,000 of 2,000 memories from the real mem0 on its default store, against `delete_all`.

Each works on a copy of the same files. The erasure is whole: find, delete, cross-check, purge,
verify, search the files and sign. Neither time includes start-up.
"""

import resource
import shutil
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any

OWN, ROUNDS, SIZE = 1000, 3, 1536
MAX_RATIO, MAX_MB = 1.0, 500


def erase(block: dict[str, Any]) -> tuple[float, float]:
    """Its seconds, and this process's peak memory in MB."""
    from control.app.local import open_local
    from control.core.settings.config import Config, Settings

    with tempfile.TemporaryDirectory() as scratch:
        settings = Settings.model_validate({"stores": {"mem0": block}})
        with open_local(
            Config(settings=settings, base=Path(scratch), data_dir=Path(scratch)), create=True
        ) as local:
            local.erase(block["tenants"][0], "nobody", dry_run=True)  # loads the code
            start = time.perf_counter()
            erasure = local.erase(block["tenants"][0], "alice")
            seconds = time.perf_counter() - start
    (verdict,) = (each for each in erasure["stores"] if each["name"] == "mem0")
    state = "unchecked" if block["cross_check"] == "audit" else "purged"
    assert (verdict["state"], verdict["found"]) == (state, OWN), verdict
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> int:
    from tests.support import mem0

    theirs, ours, without = [], list[tuple[float, float]](), list[tuple[float, float]]()
    with tempfile.TemporaryDirectory() as scratch, mem0.running() as applications:
        folder = Path(scratch)
        store = mem0.Mem0(folder, applications, "qdrant", size=SIZE, path=f"{scratch}/Mem0/qdrant")
        with store.open() as memory:
            for start in range(0, OWN, 100):
                for user in ("alice", "bob"):
                    texts = (
                        f"Wants to be reminded of {user}{n}" for n in range(start, start + 100)
                    )
                    said = [{"role": "user", "content": text} for text in texts]
                    memory.add(said, user_id=user, infer=False)
        filled = shutil.copytree(store.folder, folder / "filled")
        for _ in range(ROUNDS):
            shutil.copytree(filled, store.folder, dirs_exist_ok=True)
            with store.open() as memory:
                theirs.append(memory.timed("delete_all", user_id="alice"))
                assert not memory.get_all(filters={"user_id": "alice"})["results"]
            for when, results in (("erasure", ours), ("audit", without)):
                shutil.copytree(filled, store.folder, dirs_exist_ok=True)
                with ProcessPoolExecutor(1, get_context("spawn")) as process:
                    block = {**store.config(), "cross_check": when}
                    results.append(process.submit(erase, block).result())
    seconds, peak = median(each for each, _ in ours), max(each for _, each in ours)
    ratio = seconds / median(theirs)
    print(f"An erasure takes {seconds:.2f} s, and delete_all {median(theirs):.2f} s")
    print(f"Against delete_all: {ratio:.2f} (target {MAX_RATIO})")
    print(f"Without the cross-check: {median(each for each, _ in without) / median(theirs):.2f}")
    print(f"Peak memory: {peak:.0f} MB (target {MAX_MB})")
    return int(ratio > MAX_RATIO or peak > MAX_MB)


if __name__ == "__main__":
    sys.exit(main())
