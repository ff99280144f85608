"""A store in a SQLite file."""

import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from stores.census import Census
from stores.contract import Check, Chunk, Person, StoreError
from stores.coverage import Coverage
from stores.guessing import guess_block, guess_owner
from stores.pages import Column, Page, Unread
from stores.rawfiles import read_raw
from stores.rows import Fields
from stores.settings import Proposal, Skipped
from stores.sql import preflight, schema, sqlite_pages
from stores.sql.census import SqlCensus
from stores.sql.family import Family
from stores.sql.ids import likely_ids
from stores.sql.images import RefusedError
from stores.sql.purge import purge
from stores.sql.references import Link
from stores.sql.store import SqlStore
from stores.sql.table import SqliteTable, as_row
from stores.sql.whole_rows import SqliteRows

_FAILURES = {
    sqlite3.SQLITE_BUSY: "another program holds a lock on the database",
    sqlite3.SQLITE_CANTOPEN: "the database file cannot be opened",
    sqlite3.SQLITE_CONSTRAINT: "a trigger or a constraint refused the change",
    sqlite3.SQLITE_CORRUPT: "the database is damaged",
    sqlite3.SQLITE_FULL: "the disk is full",
    sqlite3.SQLITE_NOTADB: "the file is not a SQLite database",
    sqlite3.SQLITE_READONLY: "the database is read-only",
}


class SqliteStore(SqlStore):
    leftovers = "the database file, its write-ahead log and its full-text indexes"

    def __init__(
        self, path: Path, table: str, fields: Fields, links: Sequence[Link] = (), *, purges: bool
    ) -> None:
        super().__init__(table, fields, links, purges=purges)
        self.files_id = str(path)
        self._path = path

    @contextmanager
    def _session(self) -> Iterator[None]:
        with schema.connect(self._path) as self._db:
            self._tables = {
                name: SqliteTable(self._db, name, roles)
                for name, roles in self._fields_by_table().items()
            }
            self._names = [table.name for table in self._tables.values()]
            if len({name.lower() for name in self._names}) < len(self._names):
                raise StoreError("the references name one table in two ways")
            self._table = self._tables[self._root]
            self._family = Family(self._root, self._links, self._tables)
            yield

    def _list_owners(self, prefixes: Sequence[str]) -> Iterator[str]:
        return self._table.starting_with(self.fields.subject, prefixes)

    def _delete(self, person: Person) -> None:
        with self._deleting():
            super()._delete(person)

    def _delete_tenant(self, tenant: str) -> None:
        with self._deleting():
            super()._delete_tenant(tenant)

    @contextmanager
    def _deleting(self) -> Iterator[None]:
        # Foreign keys stay off, as SQLite leaves them: a cascade could take other people's rows.
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    @contextmanager
    def _whole_rows(self, *, writing: bool) -> Iterator[SqliteRows]:
        if not writing:  # one statement sees one moment
            yield SqliteRows(self._db, self._table)
            return
        # So that no row comes back without its parent. A swap that would cascade is refused first.
        self._db.execute("PRAGMA foreign_keys = ON")
        try:
            self._db.execute("BEGIN IMMEDIATE")
            with self._db:
                yield SqliteRows(self._db, self._table)
        except sqlite3.IntegrityError:
            raise RefusedError(_FAILURES[sqlite3.SQLITE_CONSTRAINT]) from None
        finally:
            self._db.execute("PRAGMA foreign_keys = OFF")

    def _ids_are_unique(self) -> bool:
        return self._table.is_unique(self.fields.id)

    @contextmanager
    def census(self) -> Iterator[Census]:
        yield SqlCensus(self._table)

    def _tables_with_owners(self, but: Collection[str]) -> list[str]:
        covered, found = set[str](), []
        for name in but:
            with suppress(StoreError):  # an index stands for its table
                covered.add(SqliteTable(self._db, name, {}).name.lower())
        for name in (each for each in _tables(self._db) if each.lower() not in covered):
            with suppress(schema.NeedsExtensionError):
                table = _readable(self._db, name)
                if guess_owner(SqlCensus(table), table.columns):
                    found.append(name)
        return found

    def _key_columns(self) -> list[Column]:
        ours = {table.name.lower(): (name, table) for name, table in self._tables.items()}
        return [
            Column(ours[target.table][0], column)
            for child in schema.tables(self._db, "table")
            for target in sqlite_pages.foreign_keys(self._db, child).values()
            if target.table in ours
            for column in ours[target.table][1].columns
            if column.lower() == target.field
        ]

    def _unreadable(self) -> list[str]:
        reasons = self._table.unreadable([self.fields.subject, self.fields.tenant])
        for link in self._links:
            reasons += self._tables[link.child.table].unreadable([link.child.field])
        return reasons

    def _check(self) -> list[Check]:
        return [
            preflight.may_delete(self._db, self._path, self._names),
            preflight.may_purge(self._db, self._path, purges=self.purges),
            preflight.locks(self._db),
        ]

    def _purge(self) -> list[str]:
        with self._session():
            return self._parentless() + purge(self._db, self._names)

    def _parentless(self) -> list[str]:
        """The application may have deleted the subject's records, and left their children."""
        self._db.execute("BEGIN")
        with self._db:
            everyones = self._descent({})
            return [
                f"table {name}, some of whose rows belong to no record"
                for name in self._family.children
                if sum(1 for _ in everyones.rows(name)) < self._tables[name].count()
            ]

    def _coverage(self) -> Coverage:
        return replace(self._covering(str(self._path)), paths=files_of(self._path))

    def _read_pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        beside = [each for each in neighbours if each.site == str(self._path) and each.tables]
        alike = [each for each in beside if each.tables[0].lower() == self._root.lower()]
        with self._session():
            mapped = [(t, self._mapped(name, as_row, alike)) for name, t in self._tables.items()]
            but = [table for each in beside for table in each.tables]
            owner = Column(self._root, self.fields.subject)
            yield from sqlite_pages.database_pages(self._db, mapped, but, owner)

    def _read_files(self) -> Iterator[Chunk]:
        for suffix, place in (
            ("", "the database file"),
            ("-wal", "the write-ahead log"),
            ("-journal", "the rollback journal"),
        ):
            with suppress(FileNotFoundError):
                yield from read_raw(Path(f"{self._path}{suffix}"), place)

    def _explain(self, error: Exception) -> str:
        return explain(error) or super()._explain(error)


def files_of(path: Path) -> tuple[Path, ...]:
    return tuple(Path(f"{path}{suffix}") for suffix in ("", "-wal", "-shm", "-journal"))


def explain(error: Exception) -> str | None:
    if code := getattr(error, "sqlite_errorcode", None):
        return _FAILURES.get(code & 0xFF, f"SQLite failed with error code {code}")
    return None


def read_database(path: Path, name: str) -> Iterator[Chunk]:
    """A database's file and its journals, for the residue search."""
    for suffix, place in (("", name), ("-wal", f"{name}'s log"), ("-journal", f"{name}'s journal")):
        with suppress(FileNotFoundError):
            yield from read_raw(Path(f"{path}{suffix}"), place)


def guess_tables(path: Path) -> Iterator[Proposal]:
    try:
        with schema.connect(path) as db:
            yield from (_guess(db, name) for name in _tables(db))
    except sqlite3.Error as error:
        cause = _FAILURES.get(error.sqlite_errorcode & 0xFF, "the database cannot be read")
        raise StoreError(cause) from None


def _guess(db: sqlite3.Connection, name: str) -> Proposal:
    try:
        table = _readable(db, name)
    except schema.NeedsExtensionError:
        return Skipped(name, "it needs an extension")
    ids = likely_ids(table.keys(), list(table.columns), has_rowids=table.has_rowids())
    return guess_block({"table": name}, SqlCensus(table), ids, table.columns)


def _tables(db: sqlite3.Connection) -> list[str]:
    """Those that keep rows of their own."""
    full_text = [each.name for each in schema.text_indexes(db) if each.content is None]
    return sorted(schema.tables(db, "table") + full_text)


def _readable(db: sqlite3.Connection, name: str) -> SqliteTable:
    schema.read_all(db, name).close()
    return SqliteTable(db, name, {})
