"""A SQLite file, and a store in it."""

import sqlite3
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from stores.contract import Check, Chunk, StoreError
from stores.coverage import Coverage
from stores.guessing import guess_block, guess_owner
from stores.pages import Column, Page, Unread
from stores.rawfiles import read_present
from stores.rows import Fields
from stores.settings import Proposal, Skipped
from stores.sql import preflight, schema, sqlite_pages
from stores.sql.census import QuickCensus, SqlCensus
from stores.sql.database import Database, RowsOf, Wanted
from stores.sql.ids import likely_ids, sure_ids
from stores.sql.pages import Mapped
from stores.sql.purge import purge
from stores.sql.store import SqlStore
from stores.sql.table import SqliteTable
from stores.sql.whole_rows import SqliteRows
from stores.swaps import RefusedError

_FAILURES = {
    sqlite3.SQLITE_BUSY: "another program holds a lock on the database",
    sqlite3.SQLITE_CANTOPEN: "the database file cannot be opened",
    sqlite3.SQLITE_CONSTRAINT: "a trigger or a constraint refused the change",
    sqlite3.SQLITE_CORRUPT: "the database is damaged",
    sqlite3.SQLITE_FULL: "the disk is full",
    sqlite3.SQLITE_NOTADB: "the file is not a SQLite database",
    sqlite3.SQLITE_READONLY: "the database is read-only",
}


class SqliteDatabase(Database):
    leftovers = "the database file, its write-ahead log and its full-text indexes"
    tables: dict[str, SqliteTable]

    def __init__(self, path: Path) -> None:
        self._path, self.files_id = path, str(path)

    @contextmanager
    def session(self, wanted: Callable[[], Wanted]) -> Iterator[None]:
        with schema.connect(self._path) as self._db:
            self.tables = {t: SqliteTable(self._db, t, roles) for t, roles in wanted().items()}
            self._names = [table.name for table in self.tables.values()]
            if len({name.lower() for name in self._names}) < len(self._names):
                raise StoreError("the references name one table in two ways")
            yield

    def reading(self) -> AbstractContextManager[None]:
        return nullcontext()

    def snapshot(self) -> AbstractContextManager[None]:
        return schema.transaction(self._db, "DEFERRED")

    def atomically(self, change: Callable[[], None]) -> None:
        # Foreign keys stay off, as SQLite leaves them: a cascade could take other people's rows.
        with schema.transaction(self._db):
            change()

    @contextmanager
    def whole_rows(self, *, writing: bool) -> Iterator[RowsOf]:
        def rows_of(table: str) -> SqliteRows:
            return SqliteRows(self._db, self.tables[table])

        if not writing:  # one statement sees one moment
            yield rows_of
            return
        # So that no row comes back without its parent. A swap that would cascade is refused first.
        self._db.execute("PRAGMA foreign_keys = ON")
        try:
            with schema.transaction(self._db):
                yield rows_of
        except sqlite3.IntegrityError:
            raise RefusedError(_FAILURES[sqlite3.SQLITE_CONSTRAINT]) from None
        finally:
            self._db.execute("PRAGMA foreign_keys = OFF")

    def query(self, statement: str) -> Iterator[tuple[Any, ...]]:
        return self._db.execute(statement)

    def coverage(self, tables: tuple[str, ...], fields: Fields | None) -> Coverage:
        return Coverage(str(self._path), tables, fields, paths=files_of(self._path))

    def pages(
        self, mapped: Sequence[Mapped], but: Collection[str], owner: Column | None = None
    ) -> Iterator[Page | Unread]:
        tables = [(self.tables[each.name], each) for each in mapped]
        return sqlite_pages.database_pages(self._db, tables, but, owner)

    def columns_of(self, table: str) -> Collection[str]:
        query = "SELECT name FROM pragma_table_xinfo(?) WHERE hidden <> 1"
        return [name for (name,) in self._db.execute(query, [table])]

    def schemas(self) -> Mapping[str, Mapping[str, Collection[str]]]:
        return {"": {name: self.columns_of(name) for name in schema.tables(self._db, "table")}}

    def is_among(self, table: str, names: Collection[str]) -> bool:
        return table.lower() in map(str.lower, names)

    def tables_with_owners(self, but: Collection[str]) -> list[str]:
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

    def key_columns(self) -> list[Column]:
        ours = {table.name.lower(): (name, table) for name, table in self.tables.items()}
        return [
            Column(ours[target.table][0], column)
            for child in schema.tables(self._db, "table")
            for target in sqlite_pages.foreign_keys(self._db, child).values()
            if target.table in ours
            for column in ours[target.table][1].columns
            if column.lower() == target.field
        ]

    def copies(self) -> list[str]:
        return []

    def check(self, *, purges: bool) -> list[Check]:
        checks = preflight.checks(self._db, self._path, self._names, purges=purges)
        return [*checks, preflight.locks(self._db)]

    def purge(self) -> list[str]:
        return purge(self._db, self._names)

    def read_files(self) -> Iterator[Chunk]:
        yield from read_present([self._path], "the database file")
        yield from read_present([Path(f"{self._path}-wal")], "the write-ahead log")
        yield from read_present([Path(f"{self._path}-journal")], "the rollback journal")

    def explain(self, error: Exception) -> str | None:
        return explain(error)


class SqliteStore(SqlStore):
    _db: SqliteDatabase

    def _unreadable(self) -> list[str]:
        reasons = self._db.tables[self._root].unreadable([self.fields.subject, self.fields.tenant])
        for link in self._links:
            reasons += self._db.tables[link.child.table].unreadable([link.child.field])
        return reasons

    def _parentless(self) -> list[str]:
        """The application may have deleted the subject's records, and left their children."""
        if not self._links:
            return []
        with self._db.snapshot():
            everyones = self._descent({})
            return [
                f"table {name}, some of whose rows belong to no record"
                for name in self._family.children
                if sum(1 for _ in everyones.rows(name)) < self._db.tables[name].count()
            ]


def files_of(path: Path) -> tuple[Path, ...]:
    return tuple(Path(f"{path}{suffix}") for suffix in ("", "-wal", "-shm", "-journal"))


def explain(error: Exception) -> str | None:
    if code := getattr(error, "sqlite_errorcode", None):
        return _FAILURES.get(code & 0xFF, f"SQLite failed with error code {code}")
    return None


def read_database(path: Path, name: str) -> Iterator[Chunk]:
    """A database's file and its journals, for the residue search."""
    for suffix, place in (("", name), ("-wal", f"{name}'s log"), ("-journal", f"{name}'s journal")):
        yield from read_present([Path(f"{path}{suffix}")], place)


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
    keys, has_rowids = table.keys(), table.has_rowids()
    ids = likely_ids(keys, list(table.columns), has_rowids=has_rowids)
    census = QuickCensus(table, sure_ids(keys, has_rowids=has_rowids))
    return guess_block({"table": name}, census, ids, table.columns)


def _tables(db: sqlite3.Connection) -> list[str]:
    """Those that keep rows of their own."""
    full_text = [each.name for each in schema.text_indexes(db) if each.content is None]
    return sorted(schema.tables(db, "table") + full_text)


def _readable(db: sqlite3.Connection, name: str) -> SqliteTable:
    schema.read_all(db, name).close()
    return SqliteTable(db, name, {})
