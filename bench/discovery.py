"""Measures how the time of `memwarden init --from` grows with a database.

Run it as `python -m bench.discovery`, or name the parts: `python -m bench.discovery sqlite`.
It exits 1 if a target is missed.
"""

import json
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from bench.erasure import run_parts

SIZES, ROUNDS, MOST_GROWTH = (100_000, 1_000_000), 3, 1.5
# Each with its share of the rows. No column that holds an owner or a scope has an index.
_TABLES = {
    "users": (0.05, "id integer PRIMARY KEY, email text"),
    "conversations": (0.15, "id text PRIMARY KEY, user_id integer REFERENCES users(id)"),
    "messages": (0.4, "id integer PRIMARY KEY, session_id text, content text"),
    "memories": (0.4, "id integer PRIMARY KEY, app_name text, user_id integer, content text"),
}


def _rows(table: str, size: int) -> Iterator[tuple[Any, ...]]:
    people, sessions = (round(size * _TABLES[each][0]) for each in ("users", "conversations"))
    for n in range(round(size * _TABLES[table][0])):
        session, text = str(uuid.UUID(int=n % sessions * 7919)), f"Order {n} came back late " * 4
        yield {
            "users": (n, f"person{n}@example.org"),
            "conversations": (session, n % people),
            "messages": (n, session, text),
            "memories": (n, "helpdesk", n % people, text),
        }[table]


@contextmanager
def sqlite(size: int) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as scratch:
        with closing(sqlite3.connect(f"{scratch}/app.db")) as db, db:
            for table, (_, columns) in _TABLES.items():
                db.execute(f"CREATE TABLE {table}({columns})")
                marks = ", ".join("?" * len(columns.split(",")))
                db.executemany(f"INSERT INTO {table} VALUES ({marks})", _rows(table, size))
        yield scratch


@contextmanager
def postgresql(size: int) -> Iterator[str]:
    import psycopg

    from tests.support.postgresql import new_database, running

    with running() as server:
        with psycopg.connect(url := new_database(server), autocommit=True) as db:
            for table, (_, columns) in _TABLES.items():
                db.execute(f"CREATE TABLE {table}({columns})")
                with db.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                    for row in _rows(table, size):
                        copy.write_row(row)
            db.execute("VACUUM ANALYZE")
        yield url


def seconds(address: str) -> float:
    """Of the installed command, which also creates the installation."""
    command = [Path(sys.executable).with_name("memwarden"), "init", "--tenant", "acme"]
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        printed = subprocess.check_output(
            [*command, "--from", address, "--yes", "--json"], cwd=folder
        )
        took = time.perf_counter() - started
    answer = json.loads(printed)
    assert (len(answer["stores"]), len(answer["links"])) == (3, 2), answer
    return took


def growth(name: str, filled: Callable[[int], Any]) -> bool:
    with ExitStack() as stack:
        addresses = [stack.enter_context(filled(size)) for size in SIZES]
        rounds = [list(map(seconds, addresses)) for _ in range(ROUNDS)]
    small, large = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"{name}: {small:.2f} s at {SIZES[0]:,} rows and {large:.2f} s at {SIZES[1]:,}, "
        f"{large / small:.2f} times (target: at most {MOST_GROWTH})"
    )
    return large <= MOST_GROWTH * small


PARTS: dict[str, Callable[[], bool]] = {
    "sqlite": partial(growth, "SQLite", sqlite),
    "postgresql": partial(growth, "PostgreSQL", postgresql),
}

if __name__ == "__main__":
    sys.exit(run_parts(PARTS))
