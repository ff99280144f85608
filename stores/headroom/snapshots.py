"""A memory as a snapshot keeps it: its row, and its rows in the text and vector indexes."""

import sqlite3
from collections.abc import Iterator, Mapping
from typing import Any

from stores.contract import Image, Record, Swap
from stores.headroom import vectors
from stores.headroom.databases import Database
from stores.sql import schema
from stores.sql.images import WholeRow, image_of, row_in
from stores.swaps import RefusedError

Json = dict[str, Any]
_SET_BY_HEADROOM = ("access_count", "last_accessed", "rowid")


class Memories:
    def __init__(self, main: Database, index: Database | None) -> None:
        self._db, self._index = main.db, index.db if index else None
        self.prefix = f"{main.name}:memories:"

    def capture(self) -> Iterator[Image]:
        words = _by_memory(_rows(self._db, "memory_fts"))
        indexed = _by_memory(_rows(self._index, "vec_metadata")) if self._index else {}
        for row in _rows(self._db, "memories"):
            whole = {"memory": row, "words": words.get(row["id"]), "vector": indexed.get(row["id"])}
            record = Record(self.prefix + row["id"], row["user_id"], row["content"])
            yield image_of(record, WholeRow(whole))

    def swap(self, swap: Swap) -> None:
        """The memory's own row commits last, so a swap that was cut short is made again."""
        id_ = swap.id.removeprefix(self.prefix)
        expected, wanted = (row_in(e).values if e else {} for e in (swap.expected, swap.wanted))
        with schema.transaction(self._db):
            now = next(_rows(self._db, "memories", id_), None)
            if now not in (expected.get("memory"), wanted.get("memory")):
                raise RefusedError("the memory has changed since it was read")
            if wanted and wanted["memory"]["id"] != id_:
                raise RefusedError("the image is another memory's")
            if self._index:
                _put_vector(self._index, id_, wanted)
            self._db.execute("DELETE FROM memories WHERE id = ?", [id_])
            self._db.execute("DELETE FROM memory_fts WHERE memory_id = ?", [id_])
            if wanted:
                _insert(self._db, "memories", {**wanted["memory"], "embedding": _vector(wanted)})
            if wanted.get("words"):
                _insert(self._db, "memory_fts", wanted["words"])


def _put_vector(db: sqlite3.Connection, id_: str, wanted: Mapping[str, Any]) -> None:
    vector = _vector(wanted) if wanted.get("vector") else None
    if vector and not vectors.fits(db, vector):
        raise RefusedError("the memory's vectors are now of another size")
    with schema.transaction(db):
        db.execute("DELETE FROM vec_metadata WHERE memory_id = ?", [id_])
        vectors.keep_only(db, [rowid for (rowid,) in db.execute("SELECT rowid FROM vec_metadata")])
        if vector:
            vectors.add(db, _insert(db, "vec_metadata", wanted["vector"]), vector)


def _vector(whole: Mapping[str, Any]) -> bytes | None:
    return bytes.fromhex(whole["memory"]["embedding"] or "") or None


def _rows(db: sqlite3.Connection, table: str, id_: str | None = None) -> Iterator[Json]:
    query = f"SELECT * FROM {table}"
    cursor = db.execute(f"{query} WHERE id = ?", [id_]) if id_ else db.execute(query)
    rows = schema.as_dicts(cursor)
    for row in list(rows) if id_ else rows:
        yield {
            name: value.hex() if isinstance(value, bytes) else value
            for name, value in row.items()
            if name not in _SET_BY_HEADROOM
        }


def _by_memory(rows: Iterator[Json]) -> dict[str, Json]:
    return {row["memory_id"]: row for row in rows}


def _insert(db: sqlite3.Connection, table: str, row: Mapping[str, Any]) -> int:
    values = ", ".join("?" * len(row))
    statement = f"INSERT INTO {table}({', '.join(row)}) VALUES ({values})"
    return db.execute(statement, list(row.values())).lastrowid or 0
