"""Cognee as one store. Its files say what it holds, since its API shows one account's part."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from stores import json_api
from stores.cognee import folders, history, vectors
from stores.cognee.pages import Pages
from stores.cognee.settings import CogneeSettings
from stores.cognee.shared import SharedDataset
from stores.cognee.whole import OUTSIDE, Whole
from stores.composite import CompositeStore, SqlitePart
from stores.contract import ANYONES, Check, Chunk, Person, Reading, Record, StoreError
from stores.coverage import Coverage
from stores.naming import NamedCoverage
from stores.pages import Page, Unread
from stores.rawfiles import read_present
from stores.sql import preflight

_UNTIED = "searches and sessions that may have drawn on the subject's dataset"
_HINT = "With clear_shared = true, an erasure clears those for everyone, unless there is a hold."
_POOLED = "Cognee's access control is off, so all datasets share one graph and one vector store"


class CogneeStore(CompositeStore):
    leftovers = "Cognee's SQLite files, old Lance versions and graph files"

    def __init__(self, settings: CogneeSettings, base: Path) -> None:
        self._settings, self._base = settings, base
        self._roots = [
            (base / each).resolve() for each in (settings.system_path, settings.data_path)
        ]
        super().__init__(self._roots[0], purges=settings.purge)

    @contextmanager
    def _session(self) -> Iterator[None]:
        settings = self._settings
        with ExitStack() as stack:
            self._folders = found = stack.enter_context(folders.opened(*self._roots))
            self._api = None
            self._people: Whole | SharedDataset = Whole(
                found, settings.account or "", None, purges=self.purges
            )
            if name := settings.dataset:
                self._api = stack.enter_context(json_api.connect(settings, self._base, "X-Api-Key"))
                key, clears = settings.subject_key, settings.clear_shared
                self._people = (
                    SharedDataset(found, name, key, self._api, clears=clears)
                    if key
                    else Whole(found, name, self._api, purges=self.purges)
                )
            yield

    def _databases(self) -> list[SqlitePart]:
        return [SqlitePart(self._folders.system / n, db) for n, db in self._folders.dbs.items()]

    def _survey(self, person: Person, saved_ids: Collection[str], *, vectors: bool) -> Reading:
        people = self._people
        more = people.of_forgotten_items() if isinstance(people, SharedDataset) else []
        if not self._settings.account and people.read(person, saved_ids).by_owner:
            datasets = [each["id"] for each in people.datasets(person.subjects)]
            more += history.untied(self._folders, datasets)
        reading = self._verify(person, [*saved_ids, *more])
        more += reading.more_ids
        self._saved_ids[person.subjects] = [*saved_ids, *more, *(e.id for e in reading.by_owner)]
        if self._clears(person):
            reading = replace(reading, orphans={}, remark=None)
        return OUTSIDE.saved_by(replace(reading, more_ids=more), self._coverage())

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        reading = self._people.read(person, saved_ids)
        untied = history.among(self._folders, saved_ids)
        orphans = {**reading.orphans, **({_UNTIED: len(untied)} if untied else {})}
        doubts = reading.doubts + self._out_of_sight()
        return replace(reading, doubts=doubts, orphans=orphans, remark=_HINT if orphans else None)

    def _clears(self, person: Person) -> bool:
        return self._settings.clear_shared and not person.is_held(ANYONES)

    def _out_of_sight(self) -> list[str]:
        ids = [row["id"] for row in self._people.datasets()]
        stores = self._folders.rows("dataset_database", dataset_id=ids)
        used = {each["dataset_id"] for each in self._folders.rows("data", dataset_id=ids)}
        if used - {each["dataset_id"] for each in stores}:
            return [_POOLED]
        kinds = {
            (each["vector_database_provider"], each["graph_database_provider"]) for each in stores
        }
        is_other = bool(kinds - {("lancedb", "ladybug")})
        return ["a dataset is on another store than LanceDB and Ladybug"] * is_other

    def _delete(self, person: Person | None) -> None:
        if unseen := self._out_of_sight():  # the rows are all that leads to what is there
            raise StoreError(unseen[0])
        saved_ids = self._saved_ids.get(person.subjects, ()) if person else ()
        self._people.delete(person, saved_ids)
        if person and self._clears(person):
            history.delete(self._folders, history.among(self._folders, saved_ids))

    def _delete_tenant(self, tenant: str) -> None:
        self._delete(None)

    def _scan(self, *, vectors: bool) -> Iterator[Record]:
        return self._people.records()

    def _check(self) -> list[Check]:
        checks = super()._check()
        if self._api:
            listed = self._api.call("GET", "api", "v1", "datasets")
            reached = {each["id"].replace("-", "") for each in listed}
            if not reached.issuperset(each["id"] for each in self._people.datasets()):
                checks.append(Check("delete", "failed", "The key does not reach every dataset."))
        if _POOLED in self._out_of_sight():
            checks.append(Check("access", "failed", f"{_POOLED}."))
        if self._settings.subject_key and not self._settings.clear_shared:
            detail = "Without clear_shared, entities and searches keep an erased person's facts."
            checks.append(Check("shared", "warning", detail))
        return preflight.merged(checks)

    def _purge_other_parts(self) -> list[str]:
        unreached = []
        for dataset in self._people.datasets() if self._settings.subject_key else ():
            vectors.drop_old_versions(self._folders.files_of(dataset["id"]))
            unreached.append("the dataset's graph file, until the dataset is made anew")
        return unreached

    def _read_files(self) -> Iterator[Chunk]:
        for root, place in zip(self._roots, ("Cognee's databases", "its uploads"), strict=True):
            yield from read_present(filter(Path.is_file, sorted(root.rglob("*"))), place)

    def _coverage(self) -> Coverage:
        site, paths = str(self._roots[0] / "databases" / folders.MAIN), tuple(self._roots)
        return NamedCoverage(site, folders.TABLES, paths=paths, namings=self._settings.namings)

    def _read_pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        with folders.opened(*self._roots) as found:
            yield from Pages(found, self._settings, neighbours)
