"""Measures what an erasure from an attached store costs.

Run it as `python -m bench.erasure`, or name the parts: `python -m bench.erasure sqlite memory`.
It exits 1 if a target is missed.
"""

import multiprocessing
import re
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from bench.attached import OWN, TENANT, Attached, milvus, postgresql, sqlite
from control.app.local import Local, open_local
from control.core.settings.config import Config, Settings
from stores.contract import Person, Store
from stores.kinds import settings_class
from stores.sql.sqlite import SqliteStore

ROUNDS, MOST_COST, MOST_GROWTH = 9, 3, 1.5
PEOPLE = 1000
MILLION, MOST_MEGABYTES = 1_000_000, 500
STEPS = ("find", "delete", "verify")


def time_erasures(attached: Attached, rounds: int) -> dict[str, float]:
    """Median seconds. The two ways take turns, with a new person each time, on open connections."""
    timings = defaultdict(list)

    def timed(step: str, call: Callable[..., Any], *arguments: Any) -> Any:
        started = time.perf_counter()
        result = call(*arguments)
        timings[step].append(time.perf_counter() - started)
        return result

    store = settings_class(attached.block["kind"])(**attached.block).connector(Path())
    with store.session():
        for turn in range(rounds):
            assert timed("own", attached.delete_and_read, f"user-{2 * turn}") == (OWN, 0)
            person = Person(TENANT, (f"user-{2 * turn + 1}",))
            # The same three calls as the workflow makes.
            survey = partial(store.survey, vectors=store.files_id is not None)
            ids = [record.id for record in timed("find", survey, person, []).by_owner]
            timed("delete", store.delete, person)
            reading = timed("verify", store.verify, person, ids)
            assert len(ids) == OWN
            assert reading.by_owner == reading.by_id == reading.doubts == []
    timings["all"] = list(map(sum, zip(*(timings[step] for step in STEPS), strict=True)))
    return {step: statistics.median(seconds) for step, seconds in timings.items()}


def speed(
    name: str, opened: Callable[[], Any], size: int, *, rounds: int = ROUNDS, indexed: bool = True
) -> bool:
    with opened() as fill:
        small, large = (time_erasures(fill(rows), rounds) for rows in (size, 10 * size))
    for rows, took in ((size, small), (10 * size, large)):
        steps = ", ".join(f"{step} {took[step] * 1000:.1f}" for step in STEPS)
        print(
            f"{name}, {OWN:,} of {rows:,} records: {took['all'] * 1000:.1f} ms ({steps}), "
            f"against its own {took['own'] * 1000:.1f} ms"
        )
    cost, growth = small["all"] / small["own"], large["all"] / small["all"]
    print(f"  Ratio to its own delete and read-back: {cost:.2f} (target: at most {MOST_COST})")
    target = f"at most {MOST_GROWTH}" if indexed else "none without an index"
    print(
        f"  Ratio at ten times the size: {growth:.2f} (target: {target}; "
        f"its own: {large['own'] / small['own']:.2f})"
    )
    return cost <= MOST_COST and (growth <= MOST_GROWTH or not indexed)


@contextmanager
def installation(block: dict[str, Any]) -> Iterator[Local]:
    with tempfile.TemporaryDirectory() as scratch:
        settings = Settings(stores={"store": block})
        config = Config(settings=settings, base=Path(scratch), data_dir=Path(scratch))
        with open_local(config, create=True) as local:
            yield local


def outcome(erasure: dict[str, Any]) -> tuple[str, int]:
    [store] = [each for each in erasure["stores"] if each["name"] == "store"]
    return store["state"], store["found"]


def purges() -> bool:
    with sqlite() as fill, installation(fill(20 * PEOPLE, each=10).block) as local:
        client = local.client()
        opened = [client.start_erasure(TENANT, f"user-{n}")["id"] for n in range(PEOPLE)]
        with patch.object(Store, "purge", autospec=True, side_effect=Store.purge) as purge:
            local.run_jobs()
        assert {outcome(client.erasure(TENANT, each)) for each in opened} == {("purged", 10)}
    count = sum(isinstance(call.args[0], SqliteStore) for call in purge.call_args_list)
    print(f"Purges of a SQLite store for {PEOPLE:,} people erased together: {count} (target: 1)")
    return count == 1


def peak_of_an_erasure(block: dict[str, Any]) -> float:
    with installation(block) as local:
        assert outcome(local.erase(TENANT, "user-1")) == ("purged", OWN)
        assert outcome(local.erase(TENANT, "nobody")) == ("purged", 0)  # reads the whole store
    return peak_megabytes()


def peak_megabytes() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def memory() -> bool:
    fresh = multiprocessing.get_context("spawn")
    with sqlite() as fill, ProcessPoolExecutor(1, fresh) as child:
        peak = child.submit(peak_of_an_erasure, fill(MILLION).block).result()
    print(
        f"Peak memory of an erasure from {MILLION:,} records in SQLite: {peak:.0f} MB "
        f"(target: under {MOST_MEGABYTES})"
    )
    return peak < MOST_MEGABYTES


PARTS: dict[str, Callable[[], bool]] = {
    "sqlite": partial(speed, "SQLite", sqlite, 100_000),
    "postgresql": partial(speed, "PostgreSQL", partial(postgresql, "INTEGER"), 100_000),
    "postgresql-uuid": partial(speed, "PostgreSQL, UUIDs", partial(postgresql, "UUID"), 100_000),
    "postgresql-text": partial(speed, "PostgreSQL, text ids", partial(postgresql, "TEXT"), 100_000),
    "milvus": partial(speed, "Milvus", milvus, 20_000),
    "purges": purges,
    "memory": memory,
}


def run_parts(parts: dict[str, Callable[[], bool]]) -> int:
    if unknown := set(sys.argv[1:]) - parts.keys():
        sys.exit(f"{', '.join(sorted(unknown))}: the parts are {', '.join(parts)}")
    met = [parts[name]() for name in sys.argv[1:] or parts]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(run_parts(PARTS))
