"""Reads and changes chroma.sqlite3 as Chroma itself does.

A write goes into a queue. A collection's two segments follow it, each up to its own position:
the metadata at once, the vector index only every thousand writes or so.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from stores.contract import StoreError
from stores.points import Json, packed
from stores.sql import schema

FILE = "chroma.sqlite3"
ADD, UPDATE, UPSERT, DELETE = range(4)
DOCUMENT_KEY, URI_KEY = "chroma:document", "chroma:uri"
MIGRATIONS = {"embeddings_queue": 2, "metadb": 6, "sysdb": 10}  # as of Chroma 1.5.9
_VALUES = "string_value int_value float_value bool_value"
_TABLES = {
    "acquire_write": "id lock_status",
    "collection_metadata": "collection_id key str_value int_value float_value bool_value",
    "collections": "id name dimension database_id config_json_str schema_str",
    "databases": "id name tenant_id",
    "embedding_fulltext_search": "string_value",
    "embedding_metadata": f"id key {_VALUES}",
    "embedding_metadata_array": f"id key {_VALUES}",
    "embeddings": "id segment_id embedding_id seq_id created_at",
    "embeddings_queue": "seq_id created_at operation topic id vector encoding metadata",
    "embeddings_queue_config": "id config_json_str",
    "maintenance_log": "id timestamp operation",
    "max_seq_id": "segment_id seq_id",
    "migrations": "dir version filename sql hash",
    "segment_metadata": "segment_id key str_value int_value float_value bool_value",
    "segments": "id type scope collection",
    "tenants": "id",
}
_COLLECTIONS = """
    SELECT d.tenant_id, d.name, c.name, c.id, m.id, v.id, c.dimension
    FROM collections c JOIN databases d ON d.id = c.database_id
    LEFT JOIN segments m ON m.collection = c.id AND m.type = 'urn:chroma:segment/metadata/sqlite'
    LEFT JOIN segments v ON v.collection = c.id
        AND v.type = 'urn:chroma:segment/vector/hnsw-local-persisted'
"""


@dataclass(frozen=True)
class Collection:
    place: tuple[str, str, str]  # Chroma's tenant, the database and the name
    id: str
    metadata_segment: str
    vector_segment: str
    dimension: int | None

    @property
    def topic(self) -> str:
        return f"persistent://default/default/{self.id}"


def require_known_schema(db: sqlite3.Connection) -> None:
    """These files are edited without Chroma, so nothing is tried on any other version."""
    unknown = schema.differences(db, _TABLES, "Chroma")
    if dict(db.execute("SELECT dir, max(version) FROM migrations GROUP BY dir")) != MIGRATIONS:
        unknown.append("the folder is of a version of Chroma that is not known")
    if unknown:
        raise StoreError(unknown[0])


def collections(db: sqlite3.Connection) -> list[Collection]:
    found = [Collection(row[:3], *row[3:]) for row in db.execute(_COLLECTIONS)]
    if not all(each.metadata_segment and each.vector_segment for each in found):
        raise StoreError("a collection has a kind of segment that is not known")
    return found


def is_cosine(db: sqlite3.Connection, collection: Collection) -> bool:
    query = """
        SELECT schema_str ->> '$.keys."#embedding".float_list.vector_index.config.space',
            config_json_str ->> '$.vector_index.hnsw.space',
            (SELECT str_value FROM segment_metadata WHERE segment_id = ?2 AND key = 'hnsw:space'),
            (SELECT str_value FROM collection_metadata
                WHERE collection_id = ?1 AND key = 'hnsw:space')
        FROM collections WHERE id = ?1"""
    spaces = db.execute(query, [collection.id, collection.vector_segment]).fetchone()
    return next(filter(None, spaces), "l2") == "cosine"


def position(db: sqlite3.Connection, segment: str) -> int:
    query = "SELECT coalesce(max(seq_id), 0) FROM max_seq_id WHERE segment_id = ?"
    return int(db.execute(query, [segment]).fetchone()[0])


def has_waiting_writes(db: sqlite3.Connection, collection: Collection) -> bool:
    """Whether the queue holds what the metadata does not show yet, as after a crash."""
    query = """SELECT 1 FROM embeddings_queue WHERE substr(topic, -36) = ?
        AND seq_id > (SELECT coalesce(max(seq_id), 0) FROM max_seq_id WHERE segment_id = ?)"""
    return bool(db.execute(query, [collection.id, collection.metadata_segment]).fetchall())


def metadata_of(db: sqlite3.Connection, rowids: Sequence[int]) -> dict[int, Json]:
    found: dict[int, Json] = defaultdict(dict)
    query = """SELECT id, key, coalesce(string_value, int_value, float_value), bool_value FROM {}
        WHERE id IN (SELECT value FROM json_each(?)) ORDER BY rowid"""
    for table in ("embedding_metadata", "embedding_metadata_array"):
        for rowid, key, other, flag in db.execute(query.format(table), [json.dumps(rowids)]):
            value = other if flag is None else bool(flag)
            if table == "embedding_metadata":
                found[rowid][key] = value
            else:
                found[rowid].setdefault(key, []).append(value)
    return found


def enqueue(
    db: sqlite3.Connection, collection: Collection, entries: Iterable[tuple[int, str, bytes | None]]
) -> int:
    """Queue changes for the vector index alone. Returns the last one's position."""
    db.executemany(
        "INSERT INTO embeddings_queue(operation, topic, id, vector, encoding, metadata)"
        " VALUES (?, ?, ?, ?, ?, '{}')",
        ((op, collection.topic, id_, vector, vector and "FLOAT32") for op, id_, vector in entries),
    )
    last: int = db.execute("SELECT max(seq_id) FROM embeddings_queue").fetchone()[0]
    db.execute("REPLACE INTO max_seq_id VALUES (?, ?)", [collection.metadata_segment, last])
    return last


def delete(db: sqlite3.Connection, collection: Collection, ids: Sequence[str]) -> None:
    chosen = """SELECT id FROM embeddings WHERE segment_id = ?
        AND embedding_id IN (SELECT value FROM json_each(?))"""
    for table, column in (
        ("embedding_fulltext_search", "rowid"),
        ("embedding_metadata", "id"),
        ("embedding_metadata_array", "id"),
        ("embeddings", "id"),
    ):
        query = f"DELETE FROM {table} WHERE {column} IN ({chosen})"
        db.execute(query, [collection.metadata_segment, json.dumps(ids)])
    enqueue(db, collection, ((DELETE, id_, None) for id_ in ids))


def write(db: sqlite3.Connection, collection: Collection, whole: Json) -> None:
    delete(db, collection, [whole["id"]])
    added = enqueue(db, collection, [(ADD, whole["id"], packed(whole["embedding"]))])
    rowid = db.execute(
        "INSERT INTO embeddings(segment_id, embedding_id, seq_id) VALUES (?, ?, ?)",
        [collection.metadata_segment, whole["id"], added],
    ).lastrowid
    values = {**whole["metadata"], DOCUMENT_KEY: whole["document"], URI_KEY: whole["uri"]}
    for table, key, value in _cells(values):
        column = _VALUES.split()[(str, int, float, bool).index(type(value))]
        db.execute(f"INSERT INTO {table}(id, key, {column}) VALUES (?, ?, ?)", [rowid, key, value])
    if whole["document"] is not None:
        query = "INSERT INTO embedding_fulltext_search(rowid, string_value) VALUES (?, ?)"
        db.execute(query, [rowid, whole["document"]])


def _cells(values: Json) -> Iterator[tuple[str, str, Any]]:
    for key, value in values.items():
        if isinstance(value, list):
            yield from (("embedding_metadata_array", key, each) for each in value)
        elif value is not None:
            yield "embedding_metadata", key, value
