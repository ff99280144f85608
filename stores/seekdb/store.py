"""Some collections of a seekdb server as one store: an application's own, and its forks."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from stores import deadline
from stores.chroma.records import DOCUMENT, ChromaStore, point_of
from stores.contract import ANYONES, Check, MissingError, Person, Reading, Record, StoreError
from stores.coverage import Coverage
from stores.mapped import unmapped_entry
from stores.pages import Page, Unread, pages_of
from stores.points import ID, Point, packed
from stores.rows import Where, batches
from stores.seekdb import server
from stores.seekdb.settings import SeekdbSettings
from stores.swaps import RefusedError

_FILES = "the redo log, the data file and the server's log, until the rest moves to a new instance"
_BIN = "the recycle bin, from which a dropped collection can be brought back"
_FLASHBACK = (
    "Without purge = true, flashback reads return deleted records until the server discards its "
    "old versions."
)
_MOMENT = "\0moment:"  # starts a saved id that says when the subject's records were last seen


class SeekdbStore(ChromaStore):
    """Its records are shaped as Chroma's. An id starts with the collection, as forks share them."""

    leftovers = f"old versions, the plan cache, {_FILES}"

    def __init__(self, settings: SeekdbSettings, base: Path) -> None:
        super().__init__(settings.fields, purges=settings.purge)
        self._settings, self._base = settings, base

    @contextmanager
    def _session(self) -> Iterator[None]:
        settings = self._settings
        with server.connect(settings, self._base) as self._server:
            every = self._server.collections()
            self._listed = {c.name: c for c in every if _matches(c.name, settings.collections)}
            passed_over = settings.collections + settings.unrelated
            self._others = [c for c in every if not _matches(c.name, passed_over)]
            if not any(_matches(name, settings.collections[:1]) for name in self._listed):
                raise MissingError(f"collection {settings.collections[0]} does not exist")
            if not all(each.is_known for each in self._listed.values()):
                raise StoreError("a collection has columns that are not known")
            yield

    def _candidates(self, where: Where, *, vectors: bool) -> Iterator[Point]:
        for collection in self._listed.values():
            yield from self._in(collection, where)

    def _in(
        self, collection: server.Collection, where: Where, moment: int | None = None
    ) -> Iterator[Point]:
        start, ids = f"{collection.name}/", None
        if ID in where:
            ids = [each.removeprefix(start) for each in where[ID] if each.startswith(start)]
        keys = {k: v for k, v in where.items() if k not in (ID, DOCUMENT) and "." not in k}
        for id_, document, vector, metadata in (
            self._server.rows(collection, ids, keys, moment) if ids != [] else ()
        ):
            name = start + id_.decode(errors="surrogateescape")
            vectors = [packed(json.loads(vector))] if vector else []
            yield point_of(name, document, None, json.loads(metadata or "null") or {}, vectors)

    def _survey(self, person: Person, saved_ids: Collection[str], *, vectors: bool) -> Reading:
        reading = super()._survey(person, saved_ids, vectors=vectors)
        if not (reading.by_owner or saved_ids):
            return reading
        moments = [f"{_MOMENT}{self._server.now()}"] if reading.by_owner else []
        return replace(reading, more_ids=moments, remark=None if self.purges else _FLASHBACK)

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        """A deleted record is still there as long as a flashback read returns it."""
        moments = {each for each in saved_ids if each.startswith(_MOMENT)}
        ids = set(saved_ids) - moments
        reading, past = super()._verify(person, ids), list[Record]()
        ids -= {record.id for record in reading.by_id}
        for moment in (int(each.removeprefix(_MOMENT)) for each in moments):
            past += self._as_they_were(ids - {record.id for record in past}, moment)
        return replace(reading, by_id=reading.by_id + past)

    def _as_they_were(self, ids: Collection[str], moment: int) -> Iterator[Record]:
        for collection in self._listed.values() if ids else ():
            for batch in batches(ids) if self._server.can_flash_back(collection, moment) else ():
                points = self._in(collection, {self.fields.id: batch}, moment)
                yield from (self._record(point.row) for point in points)

    def _coverage(self) -> Coverage:
        settings = self._settings
        site = f"seekdb://{settings.host}:{settings.port}"
        return Coverage(site, tuple(settings.collections), self.fields)

    def _read_pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        """Nothing records what a collection was forked from, so any other may be a fork."""
        beside = [each for each in neighbours if each.site == self._coverage().site]
        with self._session():
            for collection in (*self._listed.values(), *self._others):
                name, rows = collection.name, (point.row for point in self._in(collection, {}))
                others = [each for each in beside if _matches(name, each.tables)]
                if name in self._listed:
                    entries = (self._entry(row, others) for row in rows)
                    yield from pages_of("collection", name, entries, is_mapped=True)
                elif not others and collection.is_known:
                    unmapped = map(unmapped_entry, rows)
                    yield from pages_of("collection", name, unmapped, is_mapped=False)
                elif not others:
                    yield Unread("collection", name, "its columns are not known")

    def _delete(self, person: Person) -> None:
        super()._delete(person)
        if self._settings.purge_recycle_bin and not person.is_held(ANYONES):
            self._server.run("PURGE RECYCLEBIN")

    def _drop(self, points: Sequence[Point], where: Where) -> None:
        """Only if its metadata is as it was read, since the id may have gone to someone else."""
        for point in points:
            table, id_ = self._place_of(point)
            same = "coalesce(metadata, CAST('{}' AS json)) = CAST(%s AS json)"
            metadata = json.dumps(point.whole["metadata"])
            self._server.run(f"DELETE FROM {table} WHERE _id = %s AND {same}", id_, metadata)
        self._server.run("CALL dbms_index_manager.refresh()")

    def _write(self, point: Point) -> None:
        (table, id_), whole = self._place_of(point), point.whole
        vector = json.dumps(whole["embedding"]) if whole["embedding"] else None
        statement = f"REPLACE INTO {table}({', '.join(server.COLUMNS)}) VALUES (%s, %s, %s, %s)"
        self._server.run(statement, id_, whole["document"], vector, json.dumps(whole["metadata"]))
        self._server.run("CALL dbms_index_manager.refresh()")

    def _place_of(self, point: Point) -> tuple[str, bytes]:
        name, _, id_ = point.whole["id"].partition("/")
        if name not in self._listed:
            raise RefusedError("the record's collection is gone")
        return self._listed[name].table, id_.encode(errors="surrogateescape")

    def _check(self) -> list[Check]:
        for each in self._listed.values():
            self._server.run(f"DELETE FROM {each.table} WHERE 1 = 0")
        checks = [Check("delete", "ok", "A delete that matches nothing was accepted.")]
        if others := ", ".join(each.name for each in self._others):
            checks.append(Check("copies", "warning", f"These may be forks: {others}."))
        if self._server.run("SHOW RECYCLEBIN"):
            checks.append(Check("versions", "warning", f"There is something in {_BIN}."))
        return checks

    def _purge(self) -> list[str]:
        with deadline.of(deadline.seconds() * deadline.REWRITE_FACTOR), self._session():
            listed = self._listed.values()
            past = [
                f"flashback reads of {c.name}" for c in listed if not self._server.end_flashback(c)
            ]
            self._server.run("ALTER SYSTEM FLUSH PLAN CACHE")
            return [*past, *[_BIN] * bool(self._server.run("SHOW RECYCLEBIN")), _FILES]

    def _explain(self, error: Exception) -> str:
        if type(error).__module__.startswith("pymysql") and error.args:
            return f"seekdb failed with error {int(error.args[0])}"
        return super()._explain(error)


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, each) for each in patterns)
