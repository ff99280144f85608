"""One database of LangGraph's: the items of its store, its threads, or both."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager

from stores.contract import Check, Chunk, Image, Person, Reading, Record, Store, StoreError, Swap
from stores.coverage import Coverage
from stores.langgraph.database import Database
from stores.langgraph.items import Items
from stores.langgraph.owners import Namespaces, ThreadOwner
from stores.langgraph.pages import GraphCoverage, item_pages, table_pages
from stores.langgraph.part import Part
from stores.langgraph.snapshots import Snapshots
from stores.langgraph.threads import Threads
from stores.pages import Page, Unread
from stores.sql.images import RefusedError


class LangGraphStore(Store):
    def __init__(self, db: Database, namespaces: Namespaces, threads: ThreadOwner | None) -> None:
        self._db, self._namespaces, self._thread_owner = db, namespaces, threads
        self.purges, self.leftovers, self.files_id = db.purges, db.leftovers, db.files_id
        self.has_snapshots = bool(namespaces.patterns)

    @contextmanager
    def _session(self) -> Iterator[None]:
        with self._db.session():
            schema = self._db.schema
            if self._namespaces.patterns and not schema.of_items:
                raise StoreError("`namespaces` is set, but the database has no table of items")
            if self._thread_owner and not schema.of_threads:
                raise StoreError("`threads` is set, but the database has no checkpoints")
            self._items = Items(self._db, self._namespaces)
            self._threads = Threads(self._db, self._thread_owner)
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
            copies = self._db.copies()
        remarks = [each.remark for each in readings if each.remark]
        remarks += [f"Copies may be in {'; '.join(copies)}."] if copies else []
        return Reading(
            by_owner=[record for each in readings for record in each.by_owner],
            by_id=[record for each in readings for record in each.by_id],
            doubts=[doubt for each in readings for doubt in each.doubts],
            remark=" ".join(remarks) or None,
        )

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
        own = self._db.covering(threads=bool(threads), items=bool(namespaces.patterns))
        fields = threads.fields if threads else None
        return GraphCoverage(own.site, own.tables, fields, None, own.paths, namespaces, threads)

    def _read_pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        ours = self._coverage()
        beside = [each for each in neighbours if each.site == ours.site]
        graphs = (each for each in beside if isinstance(each, GraphCoverage))
        alike = [each for each in graphs if set(each.tables) & set(ours.tables)]
        but = [table for each in beside for table in each.tables]
        with self._session():
            if self._items in self._mapped:
                but += self._db.schema.of_items
                with self._db.reading():
                    yield from item_pages(self._items, alike)
            threads = self._threads if self._thread_owner else None
            yield from table_pages(self._db, threads, alike, but)

    def _capture(self, tenant: str, ids: Collection[str] | None) -> Iterator[Image]:
        with self._db.whole_rows(writing=False) as tables:
            yield from Snapshots(tables, self._items, tenant).capture(ids)

    def _put_back(self, tenant: str, swaps: Sequence[Swap]) -> dict[str, str]:
        refused = {}
        for swap in swaps:
            try:
                with self._db.whole_rows(writing=True) as tables:
                    Snapshots(tables, self._items, tenant).swap(swap)
            except RefusedError as refusal:
                refused[swap.id] = str(refusal)
        return refused

    def _check(self) -> list[Check]:
        checks = self._db.check()
        if places := "; ".join(self._unattributed(self._parts)):
            return [*checks, Check("owners", "warning", f"No erasure reaches {places}.")]
        return [*checks, Check("owners", "ok", "Each item and thread has an owner, or is shared.")]

    def _purge(self) -> list[str]:
        with self._session():
            unattributed = self._unattributed(self._mapped)
        return unattributed + self._db.purge()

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
        return self._db.explain(error)
