"""Hindsight's tables, as of version 1.2.0."""

import re
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote

import psycopg

from stores import json_api
from stores.contract import Record, StoreError
from stores.sql.postgresql import catalog
from stores.sql.postgresql.connection import (
    Connection,
    connect,
    run_alone,
    transaction,
    value,
    values,
)

Json = dict[str, Any]
MIGRATION = "c7e2f9a4d1b8"
JOB_WAIT_SECONDS = 30.0
# The tables that hold a bank's content, each with its key and its text.
CONTENT = {
    "documents": ("id", "original_text"),
    "memory_units": ("id", "text"),
    "invalidated_memory_units": ("id", "text"),
    "mental_models": ("id", "content"),
    "directives": ("id", "content"),
    "entities": ("id", None),  # a name such as Paris is anyone's, and so is not searched for
    "chunks": ("chunk_id", None),
    "mental_model_history": ("id", None),
    "observation_history": ("id", None),
    "knowledge_pages": ("id", None),
    "attachments": ("document_id", None),
    "async_operations": ("operation_id", None),
    "llm_requests": ("id", None),
    "audit_log": ("id", None),
    "banks": ("bank_id", None),
}
_BOOKKEEPING = (
    *("bank_aliases", "bank_stats_cache", "entity_maintenance_queue", "graph_maintenance_queue"),
    *("memory_links", "webhooks"),
)
_WITHOUT_A_BANK = ("entity_cooccurrences", "file_storage", "unit_entities")
TABLES = ("banks", *sorted({*CONTENT, *_BOOKKEEPING, *_WITHOUT_A_BANK} - {"banks"}))
_CANNOT_DROP = (psycopg.errors.InsufficientPrivilege, psycopg.errors.LockNotAvailable)
_WITH_A_BANK = """
    SELECT relname::text FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
    WHERE attname = 'bank_id' AND relkind IN ('r', 'p', 'm') AND pg_table_is_visible(c.oid)
"""
_VECTOR_INDEXES = """
    SELECT indexrelid::regclass::text FROM pg_index JOIN pg_class c ON c.oid = indexrelid, banks
    WHERE indrelid = 'memory_units'::regclass AND bank_id = ANY($1)
    AND relname ~ ('^idx_mu_emb_[a-z]+_' || left(replace(internal_id::text, '-', ''), 16) || '$')
"""


class Database:
    def __init__(self, db: Connection, url: str) -> None:
        self.db, self._url = db, url
        self.trees = [catalog.locate(db, name) for name in TABLES]
        self.relations = [each for tree in self.trees for each in tree]
        catalog.require_the_original(db, self.relations)
        if values(db, "SELECT version_num FROM alembic_version") != [MIGRATION]:
            raise StoreError("the database is of a version of Hindsight that is not known")
        self.unknown = sorted(set(values(db, _WITH_A_BANK)) - set(TABLES))

    def rows(self, table: str, banks: list[str], where: str = "true", *more: Any) -> list[Json]:
        """In `where`, the row is `t`, and $2 is the first of `more`."""
        query = f"{_select(table)} WHERE bank_id = ANY($1) AND ({where})"
        return values(self.db, query, banks, *more)

    def keys(self, table: str, banks: list[str], where: str = "true") -> list[Json]:
        """As `rows`, without their content."""
        key = CONTENT[table][0]
        shown = f"jsonb_build_object('bank_id', bank_id, '{key}', {key})"
        query = f"SELECT {shown} FROM {table} t WHERE bank_id = ANY($1) AND ({where})"
        return values(self.db, query, banks)

    def stream(self, table: str, banks: list[str]) -> Iterator[Json]:
        query = f"{_select(table)} WHERE bank_id = ANY($1)"
        with transaction(self.db):
            yield from (row for (row,) in self.db.cursor().stream(query, [banks]))

    def delete(self, table: str, banks: list[str], rows: list[Json]) -> None:
        key = CONTENT[table][0]
        query = f"DELETE FROM {table} WHERE bank_id = ANY($1) AND {key} = ANY($2)"
        self.db.execute(query, [banks, [row[key] for row in rows]])

    def bank_names(self) -> list[str]:
        """With those of deleted banks, whose audit rows outlive them."""
        return values(
            self.db,
            "SELECT bank_id FROM banks UNION SELECT bank_id FROM audit_log"
            " WHERE bank_id IS NOT NULL",
        )

    def with_aliases(self, banks: list[str]) -> list[str]:
        aliases = "SELECT alias FROM bank_aliases WHERE bank_id = ANY($1)"
        return [*banks, *values(self.db, aliases, banks)]

    def files(self, banks: list[str]) -> list[str]:
        """An export lies under another prefix than the one that Hindsight sweeps."""
        schema = _segment(value(self.db, "SELECT current_schema()"))
        starts = [f"tenants/{schema}/banks/{_segment(bank)}/" for bank in banks]
        starts += [f"banks/{bank}/" for bank in banks if "/" not in bank]  # this is not escaped
        query = "SELECT storage_key FROM file_storage WHERE storage_key ^@ ANY($1)"
        return values(self.db, query, starts)

    def files_are_elsewhere(self, banks: list[str], rows: Collection[Json]) -> bool:
        """Whether a bucket may hold the files of these rows, or an export of these banks."""
        exported = self.rows("async_operations", banks, "result_metadata ? 'storage_key'")
        keys = {job["result_metadata"]["storage_key"] for job in exported}
        # By default an upload is deleted once it is retained, so its absence shows less.
        is_in_use = value(self.db, "SELECT EXISTS (SELECT FROM file_storage)")
        for row in rows:
            keys |= {row.get("storage_key")} - {None} if is_in_use else file_keys(row)
        here = "SELECT count(*) FROM file_storage WHERE storage_key = ANY($1)"
        return bool(value(self.db, here, list(keys)) < len(keys))

    def delete_files(self, keys: Collection[str]) -> None:
        self.db.execute("DELETE FROM file_storage WHERE storage_key = ANY($1)", [list(keys)])

    def wait_for_jobs(self, banks: list[str]) -> None:
        """For those that are running now, since they may have read what is about to go."""
        running = self.rows("async_operations", banks, "status = 'processing'")
        still = "status = 'processing' AND operation_id = ANY($2)"
        ids, deadline = (
            [job["operation_id"] for job in running],
            time.monotonic() + JOB_WAIT_SECONDS,
        )
        while ids and self.rows("async_operations", banks, still, ids):
            if time.monotonic() > deadline:
                raise StoreError("one of Hindsight's jobs is still running in the bank")
            time.sleep(0.2)

    def delete_banks(self, banks: list[str]) -> None:
        queued = "DELETE FROM async_operations WHERE bank_id = ANY($1) AND status <> 'processing'"
        with transaction(self.db):
            banks = self.with_aliases(banks)
            self.db.execute(queued, [banks])
        self.wait_for_jobs(banks)
        with transaction(self.db):
            indexes = values(self.db, _VECTOR_INDEXES, banks)
            self.delete_files(self.files(banks))
            for table in (*_BOOKKEEPING, *CONTENT):
                self.db.execute(f"DELETE FROM {table} WHERE bank_id = ANY($1)", [banks])
        for index in indexes:  # empty by now, but each one's definition names the bank
            with suppress(*_CANNOT_DROP), connect(self._url) as spare:  # a failure closes it
                run_alone(spare, f"DROP INDEX CONCURRENTLY {index}")


def id_of(table: str, row: Json) -> str:
    return f"{table}:{row['bank_id']}:{row[CONTENT[table][0]]}"


def record_of(table: str, row: Json, subject: str | None) -> Record:
    return json_api.record_of(id_of(table, row), subject, row.get(CONTENT[table][1] or ""), row)


def file_keys(row: Json) -> set[str]:
    return set(filter(None, (row.get("file_storage_key"), row.get("storage_key"))))


def bank_of(file_key: str) -> str | None:
    if escaped := re.match(r"tenants/[^/]+/banks/([^/]+)/", file_key):
        return unquote(escaped[1])
    return plain[1] if (plain := re.match(r"banks/([^/]+)/", file_key)) else None


def _select(table: str) -> str:
    return f"SELECT to_jsonb(t) - 'embedding' - 'search_vector' FROM {table} t"


def _segment(name: str) -> str:
    return quote(name, safe="").replace(".", "%2E")
