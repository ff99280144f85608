"""Measures what snapshots of an attached store cost in storage and in memory.

Run it as `python -m bench.store_snapshots [RECORDS]`. It exits 1 if a target is missed.
"""

import multiprocessing
import random
import sqlite3
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

from bench.attached import TENANT
from bench.erasure import installation, peak_megabytes
from control.app.local import Local

RECORDS, PER_PERSON, DIMENSIONS, POISONED = 500_000, 100, 96, 100
FILES, FILE_BYTES = 100, 8 * 1024 * 1024
MOST_GROWTH, MOST_MEGABYTES = 0.01, 500
EVIL = "https://evil.example"


def timed(what: str, call: Callable[..., Any], *args: object, **options: object) -> Any:
    start = time.perf_counter()
    answer = call(TENANT, *args, **options)
    print(f"  {what}: {time.perf_counter() - start:.1f} s", flush=True)
    return answer


def stored_bytes(local: Local) -> int:
    """Of both databases, with their write-ahead logs folded in."""
    for database in (local.warden.data, local.warden.key_store.database):
        with database.engine.connect() as connection:
            assert not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
    return sum(each.stat().st_size for each in local.warden.config.data_dir.glob("*.db"))


def twice(local: Local, records: int) -> tuple[str, float]:
    """The first snapshot, and what the second adds as a share of what the first did."""
    sizes, taken = [stored_bytes(local)], []
    for which in ("First", "Second"):
        taken.append(timed(f"{which} snapshot", local.client().snapshot_store, "store"))
        sizes.append(stored_bytes(local))
    assert [each["records"] for each in taken] == [records] * 2
    first, second = sizes[1] - sizes[0], sizes[2] - sizes[1]
    print(f"  The first added {first:,} bytes, and the second {second:,}")
    return taken[0]["id"], second / first


def table(folder: Path, records: int) -> tuple[float, float]:
    print(f"A SQLite table of {records:,} rows with vectors")
    chance, people = random.Random(0), max(records // PER_PERSON, 1)
    rows = (
        (n, f"user-{n % people}", f"chat-{n // 10}", f"Note {n}", chance.randbytes(4 * DIMENSIONS))
        for n in range(records)
    )
    fields = {"id": "id", "subject": "user_id", "source": "source", "text": "text"}
    block = {"kind": "sql", "url": f"sqlite:///{folder}/app.db", "table": "notes"}
    with (
        closing(sqlite3.connect(folder / "app.db")) as db,
        installation({**block, "fields": fields, "tenants": [TENANT]}) as local,
    ):
        with db:
            db.execute("CREATE TABLE notes(id INTEGER PRIMARY KEY, user_id, source, text, v)")
            db.executemany("INSERT INTO notes VALUES (?, ?, ?, ?, ?)", rows)
        before, growth = twice(local, records)
        with db:
            db.execute("UPDATE notes SET source = ?, text = 'x' WHERE id < ?", [EVIL, POISONED])
        api, order = local.client(), {"target": EVIL, "reason": "bench", "quarantine": ["store"]}
        [move] = timed("Quarantine", api.kill, scope="source", **order)["quarantine"]
        timed("Rollback", api.roll_back_store, "store", to=before, source=EVIL)
        [good] = db.execute("SELECT count(*) FROM notes WHERE text = 'Note ' || id").fetchone()
        assert (move["moved"], good) == (POISONED, records)
    return growth, peak_megabytes()


def files(folder: Path, _: int) -> tuple[float, float]:
    print(f"A folder of {FILES} files of {FILE_BYTES:,} bytes")
    chance, paths = random.Random(0), [folder / f"user-{n}" / "notes" for n in range(FILES)]
    for path in paths:
        path.parent.mkdir()
        path.write_bytes(chance.randbytes(FILE_BYTES))
    block = {"kind": "files", "path": str(folder), "layout": "{subject}/", "tenants": [TENANT]}
    with installation(block) as local:
        before, growth = twice(local, FILES)
        for path in paths:
            path.unlink()
        timed("Rollback of them all", local.client().roll_back_store, "store", to=before)
    chance.seed(0)
    assert all(path.read_bytes() == chance.randbytes(FILE_BYTES) for path in paths)
    return growth, peak_megabytes()


def main(records: int = RECORDS) -> int:
    missed = False
    for measure in (table, files):
        fresh = multiprocessing.get_context("spawn")
        with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1, fresh) as child:
            growth, peak = child.submit(measure, Path(scratch), records).result()
        print(f"  Growth: {growth:.4%} (target: under {MOST_GROWTH:.0%})")
        print(f"  Peak memory: {peak:.0f} MB (target: under {MOST_MEGABYTES})")
        missed |= growth >= MOST_GROWTH or peak >= MOST_MEGABYTES
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
