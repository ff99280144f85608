"""Cognee's databases, uploads and live vectors, for the cross-check.

A dataset's graph and entities are an index of its items, and are covered with them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from stores.cognee import history, vectors
from stores.cognee.folders import MAIN, TABLES, Folders, Json, plain
from stores.cognee.settings import CogneeSettings
from stores.cognee.shared import marked_owner
from stores.cognee.whole import OUTSIDE
from stores.coverage import Coverage
from stores.file_pages import Values
from stores.naming import Naming
from stores.pages import Entry, Page, Unread, pages_of
from stores.product_pages import (
    COVERED,
    content_pages,
    is_leaf,
    paths_under,
    tables_of,
    with_owners,
)
from stores.rows import as_text
from stores.sql.sqlite_pages import database_pages

Whose = Callable[[Values], Entry]  # gives some content its owner. `Entry` itself gives it none
_OF_AN_ACCOUNT = ("user_id", "owner_id", "principal_id")
_WITHOUT_LANCE = Unread("", "the datasets' vectors", "that needs the extra `cognee`", blocks=False)


def _covered(_: Values) -> Entry:
    return COVERED


class Pages:
    def __init__(
        self, folders: Folders, settings: CogneeSettings, neighbours: Sequence[Coverage]
    ) -> None:
        self._folders, self._settings, self._neighbours = folders, settings, neighbours
        site = str(folders.system / MAIN)
        self._emails, self._names = (each.beside(neighbours, site) for each in settings.namings)
        self._accounts = {row["id"]: row["email"] for row in folders.rows("users")}
        self._datasets = {row["id"]: row for row in folders.rows("datasets")}
        self._items = {row["id"]: row for row in folders.rows("data")}
        self._sessions = {
            (plain(row["user_id"]), row["session_id"]): row["dataset_id"]
            for row in folders.rows("session_records")
        }
        owners = {self._of_item(each)({}).subject for each in self._items.values()}
        self._everyone = [(None, each) for each in owners - {None, COVERED.subject}]
        # With clear_shared, what may have drawn on anyone's items goes with any of them.
        self._clearing = self._everyone if settings.clear_shared else []

    def __iter__(self) -> Iterator[Page | Unread]:
        folders = self._folders
        if self._settings.account:
            yield from self._emails.pages(self._accounts.values())
        named = (id_ for id_ in self._datasets if self._names.template or not self._owner(id_))
        ours = (id_ for id_ in named if self._of_dataset(id_) is not _covered)
        yield from self._names.pages({self._datasets[id_]["name"] for id_ in ours})
        for name, db in folders.dbs.items():
            but = {*tables_of(self._neighbours, str(folders.system / name))} - {*TABLES}
            yield from with_owners(database_pages(db, but=but), self._row, ["data"])
        yield from self._uploads()
        yield from self._system()
        yield from OUTSIDE.pages("place", [("outside-data_path", "outside")])

    def _row(self, table: str, row: Values) -> Entry:
        if table == "pipeline_run_sessions":
            runs = self._folders.rows("pipeline_runs", id=[row["pipeline_run_row_id"]])
            row = {**next(iter(runs), {}), **row}
        item = self._items.get(plain(row.get("id" if table == "data" else "data_id")))
        if item and table == "data" and self._is_shared(item["dataset_id"]):
            marked = self._marked(item)
            is_a_list = marked and not as_text(marked)
            return Entry({} if is_a_list else row, marked, as_text(marked))
        user = plain(next(filter(None, map(row.get, _OF_AN_ACCOUNT)), row.get("id")))
        dataset = row.get("id" if table == "datasets" else "dataset_id")
        dataset = plain(dataset or self._sessions.get((user, row.get("session_id"))))
        is_history = table in (*history.SEARCHES, *history.SESSIONS)
        entry = self._of_item(item)(row) if item else self._of_dataset(dataset)(row)
        if table != "tenants" and (by_account := self._of_account(user)):  # a tenant stays
            return replace(by_account(row), also=[(None, entry.subject)])
        if is_history and self._is_shared(dataset):  # the exact read takes any for the subject's
            return COVERED
        if is_history and not entry.subject and self._names.template:
            also = self._clearing if dataset not in self._datasets else ()
            return Entry(row, is_common=True, also=also)
        if table == "datasets" and entry.values:  # its name is searched with the others
            return replace(entry, values={**row, "name": None})
        return entry

    def _uploads(self) -> Iterator[Page | Unread]:
        folders, items, names = self._folders, dict[Path | None, list[Json]](), list[Entry]()
        for item in self._items.values():
            for its in folders.uploads_of(item):
                items.setdefault(its, []).append(item)
        apart = folders.system.parent.__eq__
        for path in filter(is_leaf, paths_under(folders.uploads, self._neighbours, apart)):
            name = path.relative_to(folders.uploads)
            # Items with the same content share a file, which stays while any of them does.
            whose = [self._of_item(each) for each in items.get(path, ())]
            whose = whose or [self._of_account(plain(name.parts[0])) or Entry]
            entry_of = Entry if Entry in whose else whose[0]
            if entry_of is Entry:
                names.append(Entry({}, place=f"data/{name}", name=str(name)))
            yield from content_pages(path, f"data/{name}", entry_of)
        yield from pages_of("file", "data", names, is_mapped=False)

    def _system(self) -> Iterator[Page | Unread]:
        folders, root, names = self._folders, self._folders.system.parent, list[Entry]()

        def is_read_otherwise(path: Path) -> bool:
            is_a_database = path.parent == folders.system and path.name in folders.dbs
            is_of_a_dataset = ".lbug" in path.suffixes or path.parent.suffix == ".lance"
            return is_a_database or is_of_a_dataset or path == folders.uploads

        for path in paths_under(root, self._neighbours, is_read_otherwise):
            name = path.relative_to(root)
            if path.suffix == ".lance" and path.is_dir():
                yield from self._vectors(path, f"system/{name}")
            elif path.is_file():
                names.append(Entry({}, place=f"system/{name}", name=str(name)))
                yield from content_pages(path, f"system/{name}")
        yield from pages_of("file", "system", names, is_mapped=False)

    def _vectors(self, table: Path, place: str) -> Iterator[Page | Unread]:
        dataset = plain(table.parent.name.partition(".")[0])
        of_dataset, is_of_sessions = self._of_dataset(dataset), table.match(vectors.SESSIONS)
        is_an_index = dataset in self._datasets and table.name.startswith(("Entity", "EdgeType"))
        # A dataset of one person's is all that person's, but for the turns of its guests.
        is_owned = of_dataset is not Entry and not (is_of_sessions and vectors.can_be_read())
        is_shared = self._is_shared(dataset)
        if is_an_index or is_owned or (is_shared and is_of_sessions):
            return
        if not vectors.can_be_read():
            yield _WITHOUT_LANCE
            return

        def entry_of(row: Json) -> Entry:
            if item := self._items.get(plain(row.get("document_id") or row["id"])):
                return self._of_item(item)(row)
            if (session := vectors.session_of(row)) and self._settings.account:
                return (self._of_account(session[0]) or Entry)(row)
            if of_dataset is not Entry:
                return of_dataset(row)
            return Entry(row, is_common=True, also=self._everyone if is_shared else ())

        yield from pages_of("file", place, map(entry_of, vectors.rows(table)), is_mapped=False)

    def _of_account(self, id_: str) -> Whose | None:
        email = self._accounts.get(id_, "")
        subject = self._emails.subject_in(email)
        if self._settings.account and self._emails.is_anothers(email):
            return _covered
        return partial(Entry, subject=subject) if subject else None

    def _of_dataset(self, id_: str) -> Whose:
        if not (dataset := self._datasets.get(id_)):
            return Entry
        by_name = (self._names, dataset["name"])
        by_account = (self._emails, self._accounts.get(dataset["owner_id"], ""))
        (ours, name), other = (
            (by_name, by_account) if self._names.template else (by_account, by_name)
        )
        if ours.is_anothers(name):
            return _covered
        if subject := ours.subject_in(name):
            return partial(Entry, subject=subject)
        return _covered if Naming.is_anothers(*other) and not self._is_shared(id_) else Entry

    def _of_item(self, item: Json) -> Whose:
        of_dataset = self._of_dataset(item["dataset_id"])
        marked = self._marked(item)
        if not marked or of_dataset is _covered:
            return of_dataset
        if not self._is_shared(item["dataset_id"]):
            # No erasure reaches it, but its metadata still says whose it is.
            return lambda _: Entry({str(self._settings.subject_key): marked})
        return partial(Entry, subject=as_text(marked)) if as_text(marked) else _covered

    def _owner(self, dataset: str) -> str | None:
        return self._of_dataset(dataset)({}).subject

    def _marked(self, item: Json) -> object:
        key = self._settings.subject_key
        return marked_owner(item, key) if key else None

    def _is_shared(self, dataset: str) -> bool:
        name = self._datasets.get(dataset, {}).get("name")
        return bool(self._settings.subject_key) and name == self._settings.dataset
