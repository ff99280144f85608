"""Erases a person's nodes and edges from a Ladybug database."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from stores.contract import (
    Check,
    Chunk,
    IsHeld,
    Person,
    Reading,
    Record,
    StoreError,
    nothing_is_held,
)
from stores.coverage import Coverage
from stores.ladybug import file, rebuild, ties
from stores.ladybug.cut import Cut
from stores.ladybug.neighbours import rows_of
from stores.ladybug.owners import Owned, Owners
from stores.ladybug.pages import GraphPages
from stores.ladybug.reader import GraphRow, Reader
from stores.ladybug.settings import LadybugSettings
from stores.mapped import MappedStore
from stores.mapping_checks import MappingCheck
from stores.pages import Page, Unread
from stores.rawfiles import read_raw
from stores.rows import Row, Where


class LadybugStore(MappedStore):
    leftovers = "the database file and its write-ahead log"

    def __init__(self, settings: LadybugSettings, base: Path) -> None:
        super().__init__(settings.fields, purges=settings.purge)
        self._path = (base / settings.path).resolve()
        self._settings = settings
        self.files_id = str(self._path)
        self.knows_sources = settings.maps_source
        # Those of a dry run, whose cross-check must know what their erasure would take.
        self._undeleted: dict[tuple[str, ...], Person] = {}

    @contextmanager
    def _session(self) -> Iterator[None]:
        with file.existing(self._path, self._settings.memory_mb) as self._graph:
            self._owners = Owners(self._graph, self._settings)
            self._main, *self._others = self._owners.tables.values()
            yield

    def _select(self, where: Where, *, vectors: bool = False) -> Iterator[Row]:
        return self._main.reader.select(where, vectors=vectors)

    def _remove(self, where: Where) -> None:
        raise StoreError("a graph's nodes are deleted only together with what hangs on them")

    def _find(self, person: Person) -> list[Record]:
        return super()._find(person) + self._beyond_the_main_table(person)

    def _ids_are_unique(self) -> bool:
        return self.fields.id == self._main.reader.table.key

    def _survey(self, person: Person, saved_ids: Collection[str], *, vectors: bool) -> Reading:
        beyond = self._beyond_the_main_table(person)
        main = self._survey_at_once(person, seen_before=bool(saved_ids or beyond), vectors=vectors)
        if main.by_owner or beyond:
            self._undeleted[person.tenant, *person.subjects] = person
        return self._whole(person, main, beyond, seen_before=bool(saved_ids))

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        main, beyond = super()._verify(person, saved_ids), self._beyond_the_main_table(person)
        return self._whole(person, main, beyond, seen_before=bool(saved_ids))

    def _read_back(self, owned: Where, ids: Collection[str]) -> tuple[list[Row], list[Row]]:
        # The engine reads every column that is asked for in every row, wanted or not.
        if any(self._main.without_content(owned)):
            return super()._read_back(owned, ids)
        return [], list(self._with_ids(ids, vectors=True))

    def _whole(
        self, person: Person, reading: Reading, beyond: list[Record], *, seen_before: bool
    ) -> Reading:
        """Adds the rest of the graph to a reading of the main table."""
        records = reading.by_owner + beyond
        doubts = reading.doubts + [
            f"{doubt}, in table {owned.reader.table.name}"
            for owned in self._others
            for doubt in self._doubts(owned, person, erased=seen_before and not records)
        ]
        reading = replace(reading, by_owner=records, doubts=doubts)
        if not records or (not self._owners.entities and person.is_held is nothing_is_held):
            return reading
        cut, tied = self._cut(person)
        # A caveat is saved with the findings, so it outlasts the edges that show the sharing.
        caveat = cut.shared and (
            f"the descriptions of {_entities(cut.shared)} that others share, which may hold "
            "the subject's words"
        )
        remark = f"The records leave {_entities(cut.orphans)} orphaned, to be deleted with them."
        reading = replace(reading, remark=remark if cut.orphans else None)
        return reading.marked(caveat or None, {self._owners.owner_of(row).id for row in tied})

    def _doubts(self, owned: Owned, person: Person, *, erased: bool) -> list[str]:
        # Only the owner's fields matter here, and entities need not have an owner.
        fields = owned.fields.model_copy(update={"text": None, "source": None})
        check = MappingCheck(fields, person, owned.reader.select)
        doubts = check.rows_without_a_tenant()
        name = owned.reader.table.name
        # After the delete, a key that only the subject's rows had would seem absent.
        if name in self._settings.edges and not erased:
            doubts += check.absent_fields([])
        kind = owned.reader.table.types.get(owned.fields.subject, "")
        if kind.endswith(("]", ")")):
            doubts.append(f"{owned.fields.subject} is not a single value")
        return doubts

    def _delete(self, person: Person) -> None:
        self._undeleted.pop((person.tenant, *person.subjects), None)
        self._cut(person)[0].delete()

    def _delete_tenant(self, tenant: str) -> None:
        Cut(self._graph, self._owners, self._of_tenant(tenant), tenant).delete()

    def _is_tied(self, tenant: str, is_held: IsHeld) -> bool:
        return any(ties.tied(self._graph, self._owners, self._of_tenant(tenant), is_held))

    def _cut(self, person: Person) -> tuple[Cut, list[GraphRow]]:
        """Also gives the subject's rows that stay because they are tied to a held one."""
        own = list(self._of_person(person))
        tied = list(ties.tied(self._graph, self._owners, own, person.is_held))
        kept, held = {(row.part, row.offset) for row in tied}, person.held_sources
        rows = (
            row
            for row in own
            if not (kept and (row.part, row.offset) in kept)
            and not (held and self._owners.owner_of(row).source in held)
        )
        return Cut(self._graph, self._owners, rows, person.tenant), tied

    def _of_tenant(self, tenant: str) -> Iterator[GraphRow]:
        for owned in self._owners.tables.values():
            yield from owned.without_content(owned.fields.of_tenant(tenant))

    def _of_person(self, person: Person) -> Iterator[GraphRow]:
        for owned in self._owners.tables.values():
            yield from owned.without_content(owned.fields.owned_by(person))

    def _beyond_the_main_table(self, person: Person) -> list[Record]:
        return [
            self._record_of(row)
            for owned in self._others
            for row in owned.reader.select(owned.fields.owned_by(person), vectors=True)
        ]

    def _scan(self, *, vectors: bool) -> Iterator[Record]:
        yield from super()._scan(vectors=vectors)
        for owned in self._others:
            rows = owned.reader.select({}, vectors=vectors)
            yield from (record for record in map(self._record_of, rows) if record.subject)

    def _scan_common(self) -> Iterator[Record]:
        for name in sorted({*self._owners.tables, *self._owners.entities} - {self._settings.table}):
            records = map(self._record_of, Reader(self._graph, name).select({}))
            yield from (replace(each, is_common=True) for each in records if not each.subject)

    def _dependents(self, person: Person) -> list[Record]:
        orphans = Cut(self._graph, self._owners, self._of_person(person), person.tenant).orphans
        return sorted(map(self._record_of, rows_of(self._graph, orphans)), key=lambda r: r.id)

    def _record_of(self, row: GraphRow) -> Record:
        fields, record = self._owners.fields_for(row), self._record(row)
        return replace(
            record,
            id=row.text_of(fields.id) or "",
            subject=row.text_of(fields.subject),
            tenant=row.text_of(fields.tenant),
            source=row.text_of(fields.source),
            text=row.text_of(fields.text) or record.text,
            table=row.part.table,
        )

    def _check(self) -> list[Check]:
        indexed = self._graph.indexed_by_extension() & {
            *self._owners.tables,
            *self._owners.entities,
        }
        if indexed:
            delete = Check("delete", "failed", f"Table {min(indexed)} has an extension's index.")
        else:
            delete = Check("delete", "ok", "The file can be written.")
        if not self.purges:
            purge = Check(
                "purge", "warning", "Without purge = true, deleted text stays in the file."
            )
        elif obstacle := rebuild.obstacle(self._graph):
            purge = Check("purge", "warning", f"The database cannot be rebuilt: {obstacle}.")
        elif not os.access(self._path.parent, os.W_OK):
            purge = Check("purge", "failed", "The database's folder cannot be written.")
        else:
            purge = Check("purge", "ok", "The database can be copied into a new file.")
        locks = Check("locks", "ok", "No other program has the database open, as an erasure needs.")
        return [delete, purge, locks]

    def _purge(self) -> list[str]:
        return rebuild.rebuild(self._path, self._settings.memory_mb)

    def _read_files(self) -> Iterator[Chunk]:
        with file.locked(self._path):
            yield from read_raw(self._path, "the database file")
            if file.log_of(self._path).exists():
                yield from read_raw(file.log_of(self._path), "the write-ahead log")
            for left in filter(Path.is_file, rebuild.workshop(self._path).glob("*")):
                yield from read_raw(left, "the folder of a purge that was interrupted")

    def _coverage(self) -> Coverage:
        settings, paths = self._settings, (self._path, file.log_of(self._path))
        tables = dict.fromkeys([settings.table, *settings.entities, *settings.edges])
        return Coverage(str(self._path), tuple(tables), self.fields, paths=paths)

    def _read_pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        with self._session():
            pages = GraphPages(self._graph, self._owners, self._settings)
            for person in self._undeleted.values():
                cut = Cut(self._graph, self._owners, self._of_person(person), person.tenant)
                pages.foresee(person.tenant, person.subjects, cut.nodes)
            yield from pages.read(self._coverage(), neighbours)

    def _explain(self, error: Exception) -> str:
        if "Could not set lock" in str(error):
            return file.IN_USE
        if "buffer pool is full" in str(error):
            return "the engine ran out of memory; raise memory_mb"
        return super()._explain(error)


def _entities(nodes: Collection[object]) -> str:
    return f"{len(nodes):,} {'entity' if len(nodes) == 1 else 'entities'}"
