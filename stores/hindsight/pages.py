"""Every table of Hindsight's database, for the cross-check."""

import json
import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from urllib.parse import unquote

from stores.coverage import Coverage
from stores.file_pages import Values, file_pages
from stores.hindsight.database import TABLES, Database, bank_of
from stores.hindsight.settings import HindsightSettings
from stores.hindsight.tagged import QUEUED, tags_in
from stores.pages import Entry, Page, Unread, pages_of
from stores.product_pages import COVERED, Pointer, with_owners
from stores.sql.postgresql.connection import values
from stores.sql.postgresql.pages import database_pages, site_of

BUCKET = Pointer("files_kept_in")
# They hold nothing but the ids of other rows, and are covered with those, as an index is.
_LINKS = ("memory_links", "unit_entities", "entity_cooccurrences")
_QUEUES = ("graph_maintenance_queue", "entity_maintenance_queue")
_OF_A_DOCUMENT = "SELECT unnest(tags) FROM documents WHERE bank_id = $1 AND id = $2"
_OF_A_MODEL = "SELECT unnest(tags) FROM mental_models WHERE bank_id = $1 AND id = $2"
_FACTS = """SELECT unnest(coalesce(f.tags, '{}') || d.tags) FROM memory_units f
    LEFT JOIN documents d ON (d.bank_id, d.id) = (f.bank_id, f.document_id) WHERE f.bank_id = $1"""
_OF_SOURCES = f"""{_FACTS} AND f.id IN (
    SELECT unnest(id || source_memory_ids) FROM memory_units WHERE id = $2::uuid)"""
_OF_AN_ENTITY = f"""{_FACTS}
    AND f.id IN (SELECT unit_id FROM unit_entities WHERE entity_id = $2::uuid) UNION SELECT
    unnest(tags) FROM invalidated_memory_units WHERE bank_id = $1 AND $2::uuid = ANY(entity_ids)"""
# By table: the column that leads to what a row was made of, and the query for the tags of that.
_INHERITED = {
    "chunks": ("document_id", _OF_A_DOCUMENT),
    "attachments": ("document_id", _OF_A_DOCUMENT),
    "invalidated_memory_units": ("document_id", _OF_A_DOCUMENT),
    "memory_units": ("id", _OF_SOURCES),
    "observation_history": ("observation_id", _OF_SOURCES),
    "entities": ("id", _OF_AN_ENTITY),
    "mental_model_history": ("mental_model_id", _OF_A_MODEL),
    "knowledge_pages": ("mental_model_id", _OF_A_MODEL),
}
_HISTORY = ("async_operations", "audit_log")
_TAG_SETS = " UNION ".join(
    f"SELECT to_jsonb(tags) FROM {table} WHERE bank_id = ANY($1) AND tags IS NOT NULL{more}"
    for table, more in (
        ("documents", ""),
        ("mental_models", ""),
        ("directives", ""),
        ("memory_units", " AND fact_type <> 'observation'"),
        ("invalidated_memory_units", " AND fact_type <> 'observation'"),
    )
)
_LOGGED_TAGS = " UNION ".join(
    f"SELECT jsonb_path_query(to_jsonb(t), '$.**.tags[*] ? (@.type() == \"string\")')"
    f" FROM {table} t WHERE bank_id = ANY($1)"
    for table in _HISTORY
)
_OF_A_FILE = """SELECT unnest(tags) FROM documents d WHERE bank_id = $1 AND (file_storage_key = $2
    OR id IN (SELECT document_id FROM attachments WHERE bank_id = $1 AND storage_key = $2))"""


def tables_in(settings: HindsightSettings) -> tuple[str, ...]:
    """With their schema, since Hindsight keeps each of its tenants in another."""
    named = re.search(r"search_path=([^,&\s]+)", unquote(settings.url.get_secret_value()))
    return tuple(f"{named[1] if named else 'public'}.{table}" for table in TABLES)


class Pages:
    def __init__(
        self, db: Database, settings: HindsightSettings, neighbours: Sequence[Coverage]
    ) -> None:
        self._db, self._settings, site = db, settings, site_of(settings.url.get_secret_value())
        tables = tables_in(settings)
        beside = [each for each in neighbours if each.tables == tables]
        apart = (each for each in neighbours if each.site == site and each.tables != tables)
        self._theirs = [table for each in apart for table in each.tables]
        self._banks, self._tags = (each.beside(beside, site) for each in settings.namings)
        self._aliases = dict(db.db.execute("SELECT alias, bank_id FROM bank_aliases").fetchall())
        self._tag_sets = self._read_tag_sets() if settings.tag else []
        # With clear_shared, what is made of the whole bank goes with anyone who is in it.
        self._clearing = [(None, e) for e in self._everyone()] if settings.clear_shared else []

    def __iter__(self) -> Iterator[Page | Unread]:
        db = self._db
        yield from self._banks.pages({self._aliases.get(each, each) for each in db.bank_names()})
        yield from pages_of("object", "tag", self._tag_entries(), is_mapped=True)
        theirs = (each for each in self._theirs if each not in TABLES)
        but = [*theirs, *_LINKS, *_QUEUES, "file_storage"]
        yield from with_owners(database_pages(db.db, but=but), self._row)
        yield from self._files()
        yield from BUCKET.pages("place", [("bucket", "bucket")])

    def _read_tag_sets(self) -> list[list[str]]:
        banks = self._db.with_aliases([self._settings.bank])
        jobs = (job["task_payload"] for job in self._db.rows("async_operations", banks, QUEUED))
        items = (
            [e, {"tags": j.get("document_tags")}] for j in jobs for e in j.get("contents") or ()
        )
        return [*values(self._db.db, _TAG_SETS, banks), *(list(tags_in(each)) for each in items)]

    def _everyone(self) -> set[str]:
        logged = values(self._db.db, _LOGGED_TAGS, self._db.with_aliases([self._settings.bank]))
        return self._owners([*logged, *(tag for each in self._tag_sets for tag in each)])

    def _tag_entries(self) -> Iterator[Entry]:
        strays = set[str]()
        for tags in self._tag_sets:
            if owners := sorted(self._owners(tags)):
                is_sole = len(owners) == 1
                yield Entry({}, owners[0], owners[0]) if is_sole else Entry({}, owners)
            elif not any(map(self._tags.is_anothers, tags)):
                strays.update(tags)
        yield from map(self._tags.entry, strays)

    def _row(self, table: str, row: Values) -> Entry:
        if table not in TABLES or not row.get("bank_id"):
            return Entry(row)
        tags = self._tags_of(table, row) if self._settings.tag else []
        entry = self._entry(table, row["bank_id"], tags, {**row, "bank_id": None})
        # An entity is an index of its facts, and has the name of whomever they mention.
        return replace(entry, values={}) if table == "entities" and entry.subject else entry

    def _entry(self, table: str, bank: str, tags: Collection[str], row: Values) -> Entry:
        bank, owners = self._aliases.get(bank, bank), sorted(self._owners(tags))
        if self._banks.is_anothers(bank) or (not owners and any(map(self._tags.is_anothers, tags))):
            return COVERED
        if not self._settings.tag:
            return Entry(row, subject=self._banks.subject_in(bank))
        if bank != self._settings.bank:  # no erasure reaches it, but a tag still says whose it is
            return Entry({"tags": self._tags.names(owners)} if owners else row)
        if len(owners) == 1:
            return Entry(row, subject=owners[0])
        is_queued = table == "async_operations" and row["status"] in ("pending", "failed")
        if owners and (is_queued or table not in _HISTORY):
            return COVERED  # what several people share is asked about once, with the tags
        is_made = table not in ("documents", "chunks", "attachments", "memory_units", "directives")
        return Entry(row, is_common=is_made, also=self._clearing if is_made else ())

    def _tags_of(self, table: str, row: Values) -> list[str]:
        names = ("task_payload", "result_metadata", "request", "response")
        nested = [json.loads(row[name]) for name in names if table in _HISTORY and row.get(name)]
        tags = [*tags_in(nested), *json.loads(row.get("tags") or "[]")]
        if table in _INHERITED:
            column, query = _INHERITED[table]
            tags += values(self._db.db, query, row["bank_id"], row[column])
        return tags

    def _owners(self, tags: Collection[str]) -> set[str]:
        return self._tags.subjects_in(each for each in tags if not self._tags.is_anothers(each))

    def _files(self) -> Iterator[Page | Unread]:
        """Uploads and export archives, unpacked."""
        db = self._db.db
        for key in values(db, "SELECT storage_key FROM file_storage"):
            bank = bank_of(key) or ""
            tags = values(db, _OF_A_FILE, bank, key) if self._settings.tag else []
            whose = self._entry("file_storage", bank, tags, {"": key})
            if "" not in whose.values or whose.subject:
                continue  # it says nothing that its bank or its document does not
            for data in values(db, "SELECT data FROM file_storage WHERE storage_key = $1", key):

                def entry_of(content: Values, whose: Entry = whose) -> Entry:
                    return replace(whose, values=content)

                place = f"file_storage/{key}"
                yield from file_pages(BytesIO(data), Path(os.devnull, key), place, entry_of)
