"""Measures verifying the audit log, and how its proofs grow with it.

Run it as `python -m bench.auditlog`. It exits 1 if a target is missed.
"""

import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from base64 import b64decode
from contextlib import ExitStack
from pathlib import Path

from audit import merkle
from audit.checkpoint import open_checkpoint
from control.app.local import Local, open_local
from control.base.db import in_batches
from control.base.ids import new_id
from control.core.settings.config import Config, Settings
from control.core.transaction import Actor

TENANT, SIZES = "bench", (100_000, 1_000_000)
LEAST_RATE, MOST_MEMORY_GROWTH, MOST_PROOF_GROWTH = 50_000, 1.1, 2
PROOFS = 300
# The command reads its own peak, as the one that a parent is told includes the parent's.
_COMMAND = """
import atexit, sys
from control.app.main import main
atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
main()
"""


def fill(local: Local, size: int) -> None:
    """Events of the shape that a write leaves, appended as the service appends them."""
    local.client().create_tenant(TENANT)
    labels = {"bank": "support", "purpose": "support", "state": "active", "trust": "trusted"}
    source = {"source_kind": "user", "source_hash": "5" * 64, "policy_revision": "7" * 16}
    for batch in in_batches(range(size - 1)):
        with local.warden.write(TENANT, Actor("bot", new_id("tok"))) as tx:
            for _ in batch:
                memory = {"id": new_id("mem"), "revision": 1, "parents": []}
                tx.record("memory.written", **memory, **labels, **source)


def command(folder: Path, line: str, size: int) -> tuple[float, float]:
    """Its events a second, start-up included, and its peak memory in MB."""
    arguments = [sys.executable, "-c", _COMMAND, *line.split(), "--data-dir", ".", "--json"]
    started = time.perf_counter()
    done = subprocess.run(arguments, cwd=folder, capture_output=True, text=True, check=True)
    seconds = time.perf_counter() - started
    assert json.loads(done.stdout)["size"] == size
    return size / seconds, int(re.findall(r"VmHWM:\s*(\d+)", done.stderr)[0]) / 1024


def verifying(logs: dict[int, Local]) -> bool:
    for size, local in logs.items():
        folder = local.warden.config.data_dir
        (folder / "public.pem").write_text(local.client().signing_key())
        command(folder, f"audit export log.jsonl --tenant {TENANT}", size)
    met = True
    for what, line in {
        "an export": "audit verify log.jsonl --key public.pem",
        "the live log": f"audit verify --tenant {TENANT}",
    }.items():
        (_, small), (rate, large) = (
            command(local.warden.config.data_dir, line, size) for size, local in logs.items()
        )
        print(f"Verifying {what}: {rate:,.0f} events a second (target: at least {LEAST_RATE:,})")
        print(
            f"  Peak memory: {large:.0f} MB, {large / small:.2f} times that for a tenth of the "
            f"events (target: at most {MOST_MEMORY_GROWTH})"
        )
        met &= rate >= LEAST_RATE and large / small <= MOST_MEMORY_GROWTH
    return met


def time_proofs(local: Local, seq: int) -> tuple[float, float]:
    client, keys = local.client(), local.warden.public_keys
    started = time.perf_counter()
    inclusion = client.inclusion_proof(TENANT, seq)
    between = time.perf_counter()
    consistency = client.consistency_proof(TENANT, seq + 1)
    ended = time.perf_counter()

    head = open_checkpoint(inclusion["checkpoint"], keys)
    old = open_checkpoint(client.inclusion_proof(TENANT, seq, size=seq + 1)["checkpoint"], keys)
    [entry] = client.audit_entries(TENANT, after=str(seq - 1), limit=1)["items"]
    path, steps = (list(map(b64decode, each["proof"])) for each in (inclusion, consistency))
    merkle.verify_inclusion(merkle.leaf_hash(entry.encode()), seq, head.size, path, head.root)
    merkle.verify_consistency(old.size, head.size, steps, old.root, head.root)
    return between - started, ended - between


def proving(logs: dict[int, Local]) -> bool:
    chance = random.Random(0)
    timings: dict[int, list[tuple[float, float]]] = {size: [] for size in logs}
    for _ in range(PROOFS):
        for size, local in logs.items():
            timings[size].append(time_proofs(local, chance.randrange(1, size)))
    met = True
    for at, kind in enumerate(("An inclusion", "A consistency")):
        small, large = (statistics.median(each[at] for each in timings[size]) for size in SIZES)
        print(
            f"{kind} proof: {large * 1000:.1f} ms over {SIZES[1]:,} events, {large / small:.2f} "
            f"times that over {SIZES[0]:,} (target: at most {MOST_PROOF_GROWTH})"
        )
        met &= large / small <= MOST_PROOF_GROWTH
    return met


def main() -> int:
    with ExitStack() as resources:
        logs = {}
        for size in SIZES:
            folder = Path(resources.enter_context(tempfile.TemporaryDirectory()))
            config = Config(settings=Settings(), base=folder, data_dir=folder)
            logs[size] = resources.enter_context(open_local(config, create=True))
            fill(logs[size], size)
        return int(not all([verifying(logs), proving(logs)]))


if __name__ == "__main__":
    sys.exit(main())
