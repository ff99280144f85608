"""mem0 as one store. Its collections are opened one at a time, as Milvus Lite demands."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from stores.capabilities.purge import purge_each
from stores.composite import CompositeStore, SqlitePart
from stores.contract import (
    ANYONES,
    Check,
    Chunk,
    Image,
    MissingError,
    Person,
    Reading,
    Record,
    Store,
    StoreError,
    Swap,
)
from stores.coverage import Coverage
from stores.mem0 import pages, posture, reading
from stores.mem0.history import History, Ownerless
from stores.mem0.layout import read_layout
from stores.mem0.settings import Mem0Settings
from stores.pages import Page, Unread
from stores.sql import preflight, schema, sqlite


class Mem0Store(CompositeStore):
    leftovers = "mem0's history file and the files of its vector store"
    has_snapshots = True

    def __init__(self, settings: Mem0Settings, base: Path) -> None:
        local = settings.vectors
        name = Path(local.path, local.collection) if local else str(settings.config)
        super().__init__((base / name).resolve(), purges=settings.purge)
        self._settings, self._base = settings, base

    @contextmanager
    def _session(self) -> Iterator[None]:
        self._layout = read_layout(self._settings, self._base)
        if not all(path.is_file() for path in self._layout.histories):
            raise StoreError("mem0's history file does not exist")
        with ExitStack() as stack:
            self._histories = [
                History(path, stack.enter_context(schema.connect(path)))
                for path in self._layout.histories
            ]
            yield

    def _databases(self) -> list[SqlitePart]:
        return [SqlitePart(e.path, e.db, ["history", "messages"]) for e in self._histories]

    def _survey(self, person: Person, saved_ids: Collection[str], *, vectors: bool) -> Reading:
        # For the delete: history has no owner, and mem0 never gives a memory's id out again.
        self._saved_ids[person.subjects] = list(saved_ids)
        return reading.read(self._layout, self._histories, person, saved_ids, vectors=vectors)

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        return reading.read(self._layout, self._histories, person, saved_ids)

    def _delete(self, person: Person) -> None:
        own = self._survey(person, self._saved_ids.get(person.subjects, ()), vectors=False)
        if not (own.doubts or person.is_held(ANYONES)):
            self._blank_ownerless()
        self._remove(own.more_ids, person.subjects, lambda store: store.delete(person))

    def _delete_tenant(self, tenant: str) -> None:
        ids = self._live_ids()
        # History without a memory is this tenant's too, whichever subject it was of.
        for _, ownerless in self._ownerless(noted_too=True):
            if ownerless.unexplained and self._settings.blank_ownerless_history != "all":
                raise StoreError("another mem0 may share the history; see blank_ownerless_history")
            ids |= ownerless.ids
        self._remove(ids, None, lambda store: store.delete_tenant(tenant))

    def _remove(
        self,
        memory_ids: Collection[str],
        subjects: Collection[str] | None,
        delete_from: Callable[[Store], None],
    ) -> None:
        """History loses its text first, since only the collections lead to it. Its rows go last,
        since they show that it is the right file."""
        for history in self._histories:
            history.blank(memory_ids)
            history.delete_messages(subjects)
        with self._layout.memories.session():
            delete_from(self._layout.memories)
        with suppress(MissingError), self._layout.entities.session():
            delete_from(self._layout.entities)
        for history in self._histories:
            history.delete(memory_ids)

    def _blank_ownerless(self) -> None:
        if (which := self._settings.blank_ownerless_history) != "never":
            for history, ownerless in self._ownerless():
                history.blank(ownerless.ids if which == "all" else ownerless.deleted)

    def _ownerless(self, *, noted_too: bool = False) -> list[tuple[History, Ownerless]]:
        # mem0 writes a memory before its history. Read the other way round, no new one is taken.
        events = [each.last_events() for each in self._histories]
        live, found = self._live_ids(), []
        deleted = {id_ for each in events for id_, is_deleted in each.items() if is_deleted}
        noted = set() if noted_too else {id_ for each in self._histories for id_ in each.owners()}
        for history, known in zip(self._histories, events, strict=True):
            gone = known.keys() - live - noted
            found.append((history, Ownerless(gone & deleted, gone - deleted)))
        return found

    def _live_ids(self) -> set[str]:
        with self._layout.memories.session():
            return {record.id for record in self._layout.memories.inventory()}

    def _scan(self, *, vectors: bool) -> Iterator[Record]:
        """Entities and earlier texts come without a `text`: no search gives them to an agent."""
        memories = {}
        with self._layout.memories.session():
            for record in self._layout.memories.scan(vectors=vectors):
                memories[record.id] = Record(record.id, record.subject, record.text)
                yield record
        with suppress(MissingError), self._layout.entities.session():
            for record in self._layout.entities.scan(vectors=vectors):
                yield replace(reading.as_entity(self._layout, record), text=None)
        for history in self._histories:
            memories = {id_: Record(id_, who) for id_, who in history.owners().items()} | memories
            yield from history.messages()
            yield from (replace(record, text=None) for record in history.versions(memories))

    def _coverage(self) -> Coverage:
        layout = read_layout(self._settings, self._base)
        memories, entities = layout.memories.coverage(), layout.entities.coverage()
        files = (file for path in layout.histories for file in sqlite.files_of(path))
        tables = memories.tables + entities.tables
        return replace(memories, tables=tables, paths=(*memories.paths, *files))

    def _read_pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        with self._session():
            yield from pages.collection_pages(self._layout, neighbours)
            yield from pages.history_pages(self._layout, self._histories, neighbours)

    def _capture(self, tenant: str, ids: Collection[str] | None) -> Iterator[Image]:
        with self._layout.memories.session():
            yield from self._layout.memories.capture(tenant, ids)

    def _put_back(self, tenant: str, swaps: Sequence[Swap]) -> dict[str, str]:
        with self._layout.memories.session():
            refused = self._layout.memories.put_back(tenant, swaps)
        made = [swap for swap in swaps if swap.id not in refused]
        for history in self._histories:  # left there, it would have no owner
            history.delete(swap.id for swap in made if not swap.wanted)
        for history in self._histories[:1]:
            history.note_return(swap.id for swap in made if swap.wanted and not swap.expected)
        return refused

    def _check(self) -> list[Check]:
        layout = self._layout
        with layout.memories.session():
            sample = list(islice(layout.memories.scan(vectors=False), posture.SAMPLE_SIZE))
            checks = [*layout.memories.check(), posture.keyword_search(layout, sample)]
        with suppress(MissingError), layout.entities.session():
            checks += [each for each in layout.entities.check() if each.outcome == "failed"]
        lacking = reading.without_history(self._histories, {record.id for record in sample})
        checks += [*posture.of_memories(layout, sample, len(lacking)), *super()._check()]
        for history, ownerless in self._ownerless():
            checks += posture.of_history(history, ownerless)
        return preflight.merged(checks)

    def _purge(self) -> list[str]:
        unreached = super()._purge()
        collections = (self._layout.memories, self._layout.entities)
        return unreached + purge_each(collections, self._purge_one)

    def _purge_one(self, store: Store) -> list[str]:
        try:
            return store.purge()
        except MissingError:
            if store is self._layout.memories:
                raise
            return []

    def _purge_other_parts(self) -> list[str]:
        ids = {id_ for _, each in self._ownerless() for id_ in each.ids}
        return [f"the ownerless history of {posture.memories(len(ids))}"] if ids else []

    def _read_files(self) -> Iterator[Chunk]:
        layout = read_layout(self._settings, self._base)
        for path in layout.histories:
            yield from sqlite.read_database(path, "the history file")
        if layout.memories.files_id:
            yield from layout.memories.read_files()
        if layout.entities.files_id != layout.memories.files_id:
            with suppress(MissingError):
                yield from layout.entities.read_files()
