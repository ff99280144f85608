"""One database of LangGraph's: the items of its store, its threads, or both."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from urllib.parse import unquote

from stores.contract import Check, Chunk, Image, Person, Reading, Record, Store, StoreError, Swap
from stores.coverage import Coverage
from stores.identifiers import SUBJECT
from stores.langgraph.items import Items
from stores.langgraph.owners import Namespaces
from stores.langgraph.pages import GraphCoverage, item_pages, table_pages
from stores.langgraph.part import Part
from stores.langgraph.schema import POSTGRESQL, VECTORS, Schema, database_at
from stores.langgraph.settings import LangGraphSettings
from stores.langgraph.snapshots import Snapshots
from stores.langgraph.threads import Threads
from stores.pages import Page, Unread
from stores.sql.database import Wanted
from stores.swaps import refusals

_FIRST_SCHEMA = re.compile(r"search_path=([^,\s$\\]+)(?:[,\s]|\Z)")
_CONVERSATION = re.compile(r"(chat|conv|conversation|session|thread)[-_:\d]", re.IGNORECASE)
_NOT_PEOPLE = (
    "the threads' ids do not seem to be people's, so the subject's threads cannot be told; give"
    " their ids as aliases, or name the user in each run's `configurable`"
)


class LangGraphStore(Store):
    leftovers = "the database file and its write-ahead log"

    def __init__(self, settings: LangGraphSettings, base: Path) -> None:
        self._namespaces = Namespaces(settings.namespaces, settings.shared_namespaces)
        self._thread_owner, url = settings.threads, settings.url.get_secret_value()
        (self._db, self._dialect), named = database_at(url, base), None
        if self._dialect is POSTGRESQL:
            self.leftovers = self._db.leftovers
            # Tables go by the schema that the URL names, as another block's URL may name another.
            named = _FIRST_SCHEMA.search(unquote(url.partition("?")[2]).replace("&", " "))
        is_by_id = bool(settings.threads and settings.threads.layout == "{subject}")
        self._ids_are_people = is_by_id and settings.identifier == SUBJECT
        self._qualifier = f"{named[1]}." if named else ""
        self.purges, self.files_id = settings.purge, self._db.files_id
        self.has_snapshots = bool(self._namespaces.patterns)

    def _read_schema(self) -> Wanted:
        self._schema = Schema(self._db, self._dialect)
        return self._schema.keys

    @contextmanager
    def _session(self) -> Iterator[None]:
        with self._db.session(self._read_schema):
            schema = self._schema
            if self._namespaces.patterns and not schema.of_items:
                raise StoreError("`namespaces` is set, but the database has no table of items")
            if self._thread_owner and not schema.of_threads:
                raise StoreError("`threads` is set, but the database has no checkpoints")
            self._items = Items(self._db, schema, self._namespaces)
            self._threads = Threads(self._db, schema, self._thread_owner)
            self._mapped: list[Part] = [self._items] if self._namespaces.patterns else []
            self._mapped += [self._threads] if self._thread_owner else []
            # One that is not mapped is scanned too, and nothing in it has an owner.
            self._parts: list[Part] = [self._items] if schema.of_items else []
            self._parts += [self._threads] if schema.of_threads else []
            yield

    def _survey(self, person: Person, saved_ids: Collection[str], *, vectors: bool) -> Reading:
        return self._verify(person, saved_ids)  # no two records have one id

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        with self._db.reading():
            readings = [part.read(person, saved_ids) for part in self._mapped]
            copies, doubts = self._db.copies(), self._threads_of_nobody(readings, saved_ids)
        remarks = [each.remark for each in readings if each.remark]
        remarks += [f"Copies may be in {'; '.join(copies)}."] if copies else []
        return Reading(
            by_owner=[record for each in readings for record in each.by_owner],
            by_id=[record for each in readings for record in each.by_id],
            doubts=[doubt for each in readings for doubt in each.doubts] + doubts,
            remark=" ".join(remarks) or None,
        )

    def _threads_of_nobody(self, readings: list[Reading], saved_ids: Collection[str]) -> list[str]:
        """Taken for people's, random ids would make the subject's threads seem someone else's."""
        ids = [*saved_ids, *(record.id for each in readings for record in each.by_owner)]
        if not self._ids_are_people or any(each.startswith(Threads.mark) for each in ids):
            return []
        threads = self._threads.keys()
        is_blind = any(map(_CONVERSATION.match, threads))
        if threads and self._items in self._mapped:
            people = {each.subject for each in self._items.census().values() if each.subject}
            is_blind |= bool(people or ids) and people.isdisjoint(threads)
        return [_NOT_PEOPLE] if is_blind else []

    def _delete(self, person: Person) -> None:
        self._change_each(lambda part: part.delete(person))

    def _delete_tenant(self, tenant: str) -> None:
        self._change_each(lambda part: part.delete_tenant(tenant))

    def _change_each(self, change: Callable[[Part], None]) -> None:
        def change_all() -> None:
            for part in self._mapped:
                change(part)

        self._db.atomically(change_all)

    def _scan(self, *, vectors: bool) -> Iterator[Record]:
        with self._db.reading():
            for part in self._parts:
                yield from part.scan(vectors=vectors)

    def _inventory(self) -> Iterator[Record]:
        with self._db.reading():
            for part in self._parts:
                yield from part.inventory()

    def _coverage(self) -> Coverage:
        threads, namespaces = self._thread_owner, self._namespaces
        tables = self._dialect.tables(threads=bool(threads), items=bool(namespaces.patterns))
        qualified = tuple(self._qualifier + each for each in tables)
        own = self._db.coverage(qualified, threads.fields if threads else None)
        return GraphCoverage(**vars(own), namespaces=namespaces, threads=threads)

    def _read_pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        ours = self._coverage()
        beside = [each for each in neighbours if each.site == ours.site]
        graphs = (each for each in beside if isinstance(each, GraphCoverage))
        alike = [each for each in graphs if set(each.tables) & set(ours.tables)]
        but = [table for each in beside for table in each.tables]
        with self._session():
            if self._items in self._mapped:
                but += self._schema.of_items
                with self._db.reading():
                    yield from item_pages(self._items, alike)
            threads = self._threads if self._thread_owner else None
            yield from table_pages(self._db, threads, alike, but)

    def _capture(self, tenant: str, ids: Collection[str] | None) -> Iterator[Image]:
        with self._snapshots(tenant, writing=False) as snapshots:
            yield from snapshots.capture(ids)

    def _put_back(self, tenant: str, swaps: Sequence[Swap]) -> dict[str, str]:
        def make(swap: Swap) -> None:
            with self._snapshots(tenant, writing=True) as snapshots:
                snapshots.swap(swap)

        return refusals(swaps, make)

    @contextmanager
    def _snapshots(self, tenant: str, *, writing: bool) -> Iterator[Snapshots]:
        one_moment = nullcontext() if writing else self._db.snapshot()
        with one_moment, self._db.whole_rows(writing=writing) as rows_of:
            tables = {name: rows_of(name) for name in self._schema.of_items}
            yield Snapshots(tables, self._items, tenant)

    def _check(self) -> list[Check]:
        checks = self._db.check(purges=self.purges)
        if places := "; ".join(self._unattributed(self._parts)):
            return [*checks, Check("owners", "warning", f"No erasure reaches {places}.")]
        return [*checks, Check("owners", "ok", "Each item and thread has an owner, or is shared.")]

    def _purge(self) -> list[str]:
        with self._session():
            unreached = self._unattributed(self._mapped) + self._db.purge()
        # A vector that outlived its item still has its namespace, so its owner is known.
        return [each for each in unreached if not each.startswith(f"table {VECTORS},")]

    def _unattributed(self, parts: Sequence[Part]) -> list[str]:
        with self._db.reading():
            return [
                f"{part.noun}s whose owner cannot be told"
                for part in parts
                if any(owners.is_unknown for owners in part.census().values())
            ]

    def _read_files(self) -> Iterator[Chunk]:
        return self._db.read_files()

    def _explain(self, error: Exception) -> str:
        return self._db.explain(error) or super()._explain(error)
