"""Threads. Each is one record: all its checkpoints, their values and their pending writes."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from hashlib import sha256
from typing import Any

from stores.contract import Person, Record
from stores.langgraph import values
from stores.langgraph.owners import Owners, ThreadOwner
from stores.langgraph.part import Census, Part
from stores.langgraph.schema import BOOKKEEPING, CHECKPOINTS, Schema
from stores.rows import Row, as_text
from stores.sql.database import Database

# Besides its longest, so many of a thread's sentences are searched for in the files.
SEARCHED_SENTENCES = 8
FIRST_THREADS = (1000, 12_000)
_TABLE = re.compile(rf'(.+\.)?"?{CHECKPOINTS}"?', re.IGNORECASE)  # as a config may spell it


class Threads(Part):
    noun, mark, column, setting = "thread", "thread:", "thread_id", "threads"

    def __init__(self, db: Database, schema: Schema, owner: ThreadOwner | None) -> None:
        has_tenant = owner is None or owner.has_tenant
        super().__init__(db, schema.dialect, schema.of_threads, has_tenant=has_tenant)
        self.owner = owner

    def census(self) -> Census:
        orphans = {key: Owners(is_orphan=True) for key in self.keys()}
        return self._census(self._dialect.metadata(), orphans)

    def _by_degrees(self) -> Iterator[tuple[str, Owners]]:
        """The census, for a reader that may stop after the first threads."""
        seen = set[str]()
        for size in FIRST_THREADS:
            first = f"SELECT DISTINCT thread_id FROM {CHECKPOINTS} ORDER BY 1 LIMIT {size}"
            some = self._census(self._dialect.metadata(f"WHERE thread_id IN ({first})"), {})
            yield from ((key, owners) for key, owners in some.items() if key not in seen)
            seen.update(some)
            if len(some) < size:
                break
        yield from ((key, owners) for key, owners in self.census().items() if key not in seen)

    def _census(self, query: str, known: Census) -> Census:
        census = defaultdict[str, Owners](Owners, known)
        for thread, text in self._db.query(query):
            owners = census[as_text(thread) or ""]
            owners.is_orphan = False
            if isinstance(metadata := values.decode("json", text), dict):
                owners.metadata |= metadata
                if self.owner:
                    owners.add(*self.owner.in_metadata(metadata))
        if self.owner:
            for thread, owners in census.items():
                owners.add(*self.owner.in_id(thread))
        return dict(census)

    def _of_subject(self, person: Person, census: Census) -> Census:
        """With the blobs and writes of those whose checkpoints an earlier mapping deleted."""
        saved = (
            thread
            for column, threads in person.keys.items()
            if column.field.lower() == self.column and _TABLE.fullmatch(column.table)
            for thread in threads
        )
        tenants = {person.tenant} if self._has_tenant else set()
        left = {
            thread: Owners({person.subjects[0]}, tenants)
            for thread in saved
            if (owners := census.get(thread)) and owners.is_orphan and owners.is_unknown
        }
        return {**left, **super()._of_subject(person, census)}

    def records(self, census: Census) -> Iterator[Record]:
        return (self._record(thread, owners) for thread, owners in census.items())

    def with_ids(self, ids: Collection[str], census: Census) -> Iterator[Record]:
        threads = (each.removeprefix(self.mark) for each in ids)
        return self.records({thread: census[thread] for thread in threads if thread in census})

    def scan(self, *, vectors: bool) -> Iterator[Record]:
        for record in self.records(self.census()):
            yield record
            if any(isinstance(each, values.Sealed) for each in values.leaves(record.fields)):
                # With neither text nor strings, so that a scan reports it as unreadable.
                yield Record(f"part of {record.id}", record.subject, tenant=record.tenant)

    def inventory(self) -> Iterator[Record]:
        for key, each in self._by_degrees():
            if self._db.files_id:  # with the content that the files are searched for
                yield self._record(key, each)
            else:
                yield Record(self.mark + key, each.subject, tenant=each.tenant)

    def _record(self, thread: str, owners: Owners) -> Record:
        # Each checkpoint repeats the messages before it, so every value is kept once.
        found = defaultdict[str, dict[bytes, Any]](dict)
        for table in self.tables:
            for row in self._db.tables[table].select({"thread_id": [thread]}):
                for name, value in self.named_values(table, row):
                    for each in value if isinstance(value, list) else [value]:
                        if each is not None:
                            found[name].setdefault(sha256(ascii(each).encode()).digest(), each)
        held = {name: list(found[name].values()) for name in sorted(found)}
        strings = values.strings_in(held)
        sentences = values.sentences(strings)
        stride = len(sentences) // SEARCHED_SENTENCES + 1
        return Record(
            self.mark + thread,
            owners.subject,
            text=sentences[0] if sentences else None,
            vectors=tuple(each.encode() for each in sentences[:0:-stride]),
            strings=(*strings, thread),
            tenant=owners.tenant,
            fields={"thread_id": thread, "values": held},
            table=CHECKPOINTS,
        )

    def named_values(self, table: str, row: Row) -> Iterator[tuple[str, Any]]:
        kind = row.text_of("type")
        if table != CHECKPOINTS:
            stored = row.values["blob" if "blob" in row.values else "value"]
            yield row.text_of("channel") or "", values.decode(kind, stored)
            return
        checkpoint, metadata = row.values["checkpoint"], row.values["metadata"]
        if self._dialect.stores_json_as_text:
            checkpoint, metadata = values.decode(kind, checkpoint), values.decode("json", metadata)
        if isinstance(checkpoint, dict) and isinstance(checkpoint.get("channel_values"), dict):
            yield from ((str(k), value) for k, value in checkpoint["channel_values"].items())
        else:
            yield "checkpoint", checkpoint
        if isinstance(metadata, dict):
            # Earlier releases kept each step's output under `writes`.
            kept = (key for key in metadata if key == "writes" or key not in BOOKKEEPING)
            yield from ((f"metadata.{key}", metadata[key]) for key in kept)
        else:
            yield "metadata", metadata

    def _misfits(self, person: Person, others: Census) -> list[str]:
        layout = self.owner and self.owner.prefixes
        return layout.prefixes(person)[1] if layout else []
