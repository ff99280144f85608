"""Real stores for the erasure benchmark. Each yields a function that fills a new table.

People's records interleave, as in a store that grew over time, and the subject is indexed.
"""

import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

TENANT, OWN = "bench", 1000
_BLOCK = {
    "tenants": [TENANT],
    "fields": {"id": "id", "subject": "user_id", "text": "body"},
    "purge": True,
}
_WORDS = "is a note of ordinary length, about what was said and what should be done next time"
_TABLE = "CREATE TABLE notes(id {key} PRIMARY KEY, user_id TEXT, body TEXT)"
_ROWS = (
    "WITH RECURSIVE numbers(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers "
    "WHERE n + 1 < {rows}) INSERT INTO notes "
    f"SELECT {{id}}, 'user-' || (n % {{people}}), 'Number ' || n || ' {_WORDS}' FROM numbers"
)
_IDS = {"INTEGER": "n", "UUID": "gen_random_uuid()", "TEXT": "gen_random_uuid()::text"}


@dataclass(frozen=True)
class Attached:
    block: dict[str, Any]
    # The store's own delete by subject and read-back: how many went, and how many are left.
    delete_and_read: Callable[[str], tuple[int, int]]


def _fill_table(db: Any, url: str, mark: str, rows: int, each: int, key: str) -> Attached:
    db.execute(_TABLE.format(key=key))
    db.execute(_ROWS.format(rows=rows, people=rows // each, id=_IDS[key]))
    db.execute("CREATE INDEX by_user ON notes(user_id)")
    db.execute("ANALYZE")

    def delete_and_read(subject: str) -> tuple[int, int]:
        hers = f"FROM notes WHERE user_id = {mark}"
        gone = db.execute(f"DELETE {hers}", [subject]).rowcount
        return gone, len(db.execute(f"SELECT * {hers}", [subject]).fetchall())

    return Attached({**_BLOCK, "kind": "sql", "url": url, "table": "notes"}, delete_and_read)


@contextmanager
def sqlite() -> Iterator[Callable[..., Attached]]:
    def fill(rows: int, each: int = OWN) -> Attached:
        path = f"{scratch}/{rows}.db"
        db = stack.enter_context(closing(sqlite3.connect(path, isolation_level=None)))
        db.execute("PRAGMA journal_mode = WAL")
        return _fill_table(db, f"sqlite:///{path}", "?", rows, each, "INTEGER")

    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        yield fill


@contextmanager
def postgresql(key: str) -> Iterator[Callable[[int], Attached]]:
    import psycopg

    from tests.support.postgresql import new_database, running

    def fill(rows: int) -> Attached:
        url = new_database(server)
        db = stack.enter_context(psycopg.connect(url, autocommit=True))
        return _fill_table(db, url, "%s", rows, OWN, key)

    with running("fsync=on") as server, ExitStack() as stack:
        yield fill


@contextmanager
def milvus() -> Iterator[Callable[[int], Attached]]:
    from pymilvus import DataType, MilvusClient

    from tests.support.milvus_server import real_milvus

    def delete_and_read(name: str, subject: str) -> tuple[int, int]:
        hers = {"filter": f'user_id == "{subject}"', "consistency_level": "Strong"}
        return client.delete(name, **hers)["delete_count"], len(client.query(name, **hers))

    def fill(rows: int) -> Attached:
        name, people = f"notes_{rows}", rows // OWN
        schema, indexes = client.create_schema(), client.prepare_index_params()
        schema.add_field("id", DataType.INT64, is_primary=True)
        schema.add_field("vector", DataType.FLOAT_VECTOR, dim=8)
        for field in ("user_id", "body"):
            schema.add_field(field, DataType.VARCHAR, max_length=200)
        indexes.add_index("vector", index_type="FLAT", metric_type="L2")
        indexes.add_index("user_id", index_type="Trie")
        client.create_collection(name, schema=schema)
        for start in range(0, rows, 10_000):
            batch = [
                {"id": n, "vector": [n] * 8, "user_id": f"user-{n % people}", "body": _WORDS}
                for n in range(start, min(start + 10_000, rows))
            ]
            client.insert(name, batch)
        client.flush(name)
        client.create_index(name, indexes)
        client.load_collection(name)
        block = {**_BLOCK, "kind": "milvus", "uri": uri, "collection": name}
        return Attached(block, partial(delete_and_read, name))

    with real_milvus() as uri, closing(MilvusClient(uri)) as client:
        yield fill
