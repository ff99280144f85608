"""Measures the cross-check on a million rows, against a plain read of the same tables, and what it
adds to a whole erasure from the stores of the other benchmarks.

Run it as `python -m bench.crosscheck`, or name the parts: `python -m bench.crosscheck sqlite`.
It exits 1 if a target is missed.
"""

import json
import multiprocessing
import random
import sqlite3
import statistics
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

from bench import attached, servers
from bench.attached import OWN, TENANT
from bench.erasure import MOST_MEGABYTES, installation, outcome, peak_megabytes, run_parts

ROWS, PEOPLE, ROUNDS, MOST_COST = 1_000_000, 500, 5, 2
IDS: dict[str, Callable[[int], str]] = {
    "names": lambda n: f"user-{n}",
    "short numbers": str,
    "common words": lambda n: {1: "may", 7: "will", 12: "late"}.get(n, f"name{n}"),
    "UUIDs": lambda n: str(uuid.uuid5(uuid.NAMESPACE_OID, str(n))),
}
_WORDS = "the order of 7 was sent to a user in May and will come back by 12 if it is late"
_TABLES = {
    "messages": "id INTEGER PRIMARY KEY, user_id TEXT, thread_id TEXT, body TEXT",
    "events": "id INTEGER PRIMARY KEY, message_id INTEGER, quantity INTEGER, payload TEXT",
}


def _rows(table: str, id_of: Callable[[int], str]) -> Iterator[tuple[Any, ...]]:
    """Half are mapped. The others, which no mapping covers, belong to people who stay."""
    chance, words, ids = random.Random(table), _WORDS.split(), list(map(id_of, range(2 * PEOPLE)))
    for n in range(ROWS // 2):
        text = " ".join(chance.choices(words, k=20))
        if table == "messages":
            thread = uuid.UUID(int=random.Random(n % (100 * PEOPLE)).getrandbits(128))
            yield n, ids[n % PEOPLE], str(thread), text
        else:
            payload = {"user_id": ids[PEOPLE + n % PEOPLE], "step": n % 20, "note": text}
            yield n, n - n % PEOPLE + PEOPLE - 1, n % 20, json.dumps(payload)


@contextmanager
def sqlite(id_of: Callable[[int], str]) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as scratch:
        with closing(sqlite3.connect(f"{scratch}/app.db")) as db, db:
            for table, columns in _TABLES.items():
                db.execute(f"CREATE TABLE {table}({columns})")
                db.executemany(f"INSERT INTO {table} VALUES (?, ?, ?, ?)", _rows(table, id_of))
            db.execute("CREATE INDEX by_user ON messages(user_id)")
        yield f"sqlite:///{scratch}/app.db"


@contextmanager
def postgresql(id_of: Callable[[int], str]) -> Iterator[str]:
    import psycopg

    from tests.support.postgresql import new_database, running

    with running() as server:
        with psycopg.connect(url := new_database(server), autocommit=True) as db:
            for table, columns in _TABLES.items():
                db.execute(f"CREATE TABLE {table}({columns})")
                with db.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                    for row in _rows(table, id_of):
                        copy.write_row(row)
            db.execute("CREATE INDEX by_user ON messages(user_id)")
            db.execute("VACUUM ANALYZE")
        yield url


def plain_read(url: str) -> float:
    """Every row as the driver gives it, 5,000 at a time, with nothing done to it."""
    import psycopg

    started, count = time.perf_counter(), 0
    is_sqlite = url.startswith("sqlite")
    db: Any = sqlite3.connect(url.removeprefix("sqlite:///")) if is_sqlite else psycopg.connect(url)
    with closing(db):
        for table in _TABLES:
            cursor = db.cursor() if is_sqlite else db.cursor(table)
            cursor.execute(f"SELECT * FROM {table}")
            while rows := cursor.fetchmany(5000):
                count += len(rows)
            cursor.close()
    assert count > ROWS * 0.99
    return time.perf_counter() - started


def measure(url: str, subjects: list[str]) -> tuple[float, float, float]:
    """Median seconds of a plain read and of the cross-check of a real erasure, and peak memory."""
    fields = {"id": "id", "subject": "user_id", "text": "body"}
    block = {"kind": "sql", "url": url, "table": "messages", "fields": fields, "tenants": [TENANT]}
    plain, checks, began = [], [], dict[str, float]()

    def watch(store: str, step: str) -> None:
        began[step if store == "store" else f"{store} {step}"] = time.perf_counter()

    with installation(block) as local:
        for subject in subjects:
            plain.append(plain_read(url))
            erasure = local.erase(TENANT, subject, watch=watch)
            assert outcome(erasure) == ("deleted", ROWS // 2 // PEOPLE)
            checks.append(began["ledger purge"] - began["cross_check"])
    return statistics.median(plain), statistics.median(checks), peak_megabytes()


def speed(name: str, filled: Callable[[Callable[[int], str]], Any]) -> bool:
    met = True
    for kind, id_of in IDS.items():
        subjects = [id_of(n) for n in (1, 7, 12, 123, 321)[:ROUNDS]]
        fresh = multiprocessing.get_context("spawn")
        with filled(id_of) as url, ProcessPoolExecutor(1, fresh) as child:
            plain, check, peak = child.submit(measure, url, subjects).result()
        print(
            f"{name}, {kind}: {check:.2f} s against a plain read's {plain:.2f} s, "
            f"{check / plain:.2f} times (target: at most {MOST_COST}); "
            f"peak {peak:.0f} MB (target: under {MOST_MEGABYTES})"
        )
        met &= check <= MOST_COST * plain and peak < MOST_MEGABYTES
    return met


def whole(name: str, opened: Callable[[], Any], size: int, rounds: int = 3) -> bool:
    """Up to the receipt, without a purge. With `audit`, the cross-check is left out."""
    took: dict[str, list[float]] = {"erasure": [], "audit": []}
    with opened() as fill:
        block = {**fill(size).block, "purge": False}
        for number, when in enumerate([*took] * rounds):
            with installation({**block, "cross_check": when}) as local:
                local.erase(TENANT, "user-999999", dry_run=True)  # loads the code
                started = time.perf_counter()
                erasure = local.erase(TENANT, f"user-{number}")
                took[when].append(time.perf_counter() - started)
            state, found = outcome(erasure)
            assert (state == "unchecked", found) == (when == "audit", OWN), erasure
    with_it, without = map(statistics.median, took.values())
    print(f"{name}, {OWN:,} of {size:,}: {with_it:.2f} s with it, {without:.2f} s without")
    return True


PARTS: dict[str, Callable[[], bool]] = {
    "sqlite": partial(speed, "SQLite", sqlite),
    "postgresql": partial(speed, "PostgreSQL", postgresql),
    "whole-sqlite": partial(whole, "SQLite", attached.sqlite, 100_000),
    "whole-postgresql": partial(whole, "PostgreSQL", partial(attached.postgresql, "UUID"), 100_000),
    "whole-milvus": partial(whole, "Milvus", attached.milvus, 20_000),
    "whole-s3": partial(whole, "S3", servers.s3, 4000, 1),
    "whole-redis": partial(whole, "Redis", servers.redis, 20_000),
    "whole-opensearch": partial(whole, "OpenSearch", servers.opensearch, 20_000),
    "whole-ladybug": partial(whole, "Ladybug", partial(servers.ladybug, edges=True), 50_000),
}

if __name__ == "__main__":
    sys.exit(run_parts(PARTS))
