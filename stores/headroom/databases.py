"""The SQLite files of Headroom 0.42.0. Its memory has owners, and its two caches have none."""

import json
import sqlite3
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from stores.contract import Record, StoreError
from stores.headroom import vectors
from stores.rows import Row, flatten
from stores.sql import schema
from stores.sql.schema import AMONG

_MEMORY = {
    "memories": "id content user_id session_id agent_id turn_id created_at valid_from valid_until"
    " category importance supersedes superseded_by promoted_from promotion_chain access_count"
    " last_accessed entity_refs embedding metadata",
    "memory_fts": "memory_id content user_id session_id category",
}
_GRAPH = {
    "relationships": "id user_id source_id target_id relation_type weight properties created_at"
    " metadata",
    "entities": "id user_id name name_lower entity_type description properties created_at"
    " updated_at metadata",
}
_VECTORS = {
    "vec_metadata": "rowid memory_id user_id session_id agent_id importance created_at valid_until"
    " entity_refs content metadata_json"
}
_ORIGINALS = {"ccr_entries": "hash entry_json created_at ttl"}
_RESULTS = {"results": "k text ratio strategy expires"}
_EXPIRY = {"ccr_entries": "created_at + ttl", "results": "expires"}
SCHEMAS = {
    "memory.db": _MEMORY,
    "memory_graph.db": _GRAPH,
    "memory_vectors.db": _VECTORS,
    "ccr_store.db": _ORIGINALS,
    "compression_cache.db": _RESULTS,
}


@dataclass(frozen=True)
class Database:
    path: Path
    name: str  # within the workspace
    db: sqlite3.Connection

    @property
    def tables(self) -> dict[str, str]:
        return SCHEMAS[self.path.name]

    @property
    def is_cache(self) -> bool:
        return self.tables in (_ORIGINALS, _RESULTS)

    def require_known_schema(self) -> None:
        known, unreadable = self.tables, []
        if known is _VECTORS:
            known, unreadable = known | vectors.STORAGE, [vectors.TABLE]
        if unknown := schema.differences(self.db, known, self.path.name, but=unreadable):
            raise StoreError(unknown[0])
        if unreadable:
            vectors.require_known_format(self.db)

    def records(self, subjects: Collection[str] | None = None) -> Iterator[Record]:
        """Of these users, or all. A cache gives all of its own."""
        for table, columns in self.tables.items():
            query, values = f"SELECT * FROM {table}", []
            if subjects is not None and not self.is_cache:
                query, values = f"{query} WHERE user_id {AMONG}", [json.dumps(list(subjects))]
            for row in schema.as_dicts(self.db.execute(query, values)):
                vector = row.pop("embedding", None)
                if "entry_json" in row:
                    row |= flatten("entry_json", json.loads(row["entry_json"]))
                id_ = f"{self.name}:{table}:{row[columns.split()[0]]}"
                texts = map(row.get, ("content", "name", "entry_json.original_content", "text"))
                text, held = next(filter(None, texts), None), (vector,) if vector else ()
                yield Record(id_, row.get("user_id"), text, held, Row(row).strings, fields=row)

    def delete(self, subjects: Collection[str] | None) -> None:
        """All rows of these users, or of everyone."""
        with schema.transaction(self.db):
            for table in self.tables:
                if subjects is None:
                    self.db.execute(f"DELETE FROM {table}")
                else:
                    whose = [json.dumps(list(subjects))]
                    self.db.execute(f"DELETE FROM {table} WHERE user_id {AMONG}", whose)
            if self.tables is _VECTORS:
                left = self.db.execute("SELECT rowid FROM vec_metadata").fetchall()
                vectors.keep_only(self.db, (rowid for (rowid,) in left))

    def evict(self, records: Collection[Record]) -> None:
        """From a cache. What has expired goes too, as Headroom deletes that only in passing."""
        [(table, columns)] = self.tables.items()
        key = columns.split()[0]
        keys = json.dumps([(each.fields or {}).get(key) for each in records])
        query = f"DELETE FROM {table} WHERE {key} {AMONG} OR {_EXPIRY[table]} < ?"
        self.db.execute(query, [keys, time.time()])

    def users(self) -> set[str]:
        queries = (f"SELECT DISTINCT user_id FROM {table}" for table in self.tables)
        return {user for query in queries for (user,) in self.db.execute(query)}
