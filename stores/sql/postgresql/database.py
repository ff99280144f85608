"""A PostgreSQL database."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import psycopg

from stores.contract import Check, Chunk, MissingError, StoreError
from stores.coverage import Coverage
from stores.pages import Column, Page, Unread
from stores.rows import Fields
from stores.sql.database import Database, RowsOf, Wanted
from stores.sql.pages import Mapped
from stores.sql.postgresql import catalog, connection, preflight, proposal
from stores.sql.postgresql.pages import database_pages, site_of
from stores.sql.postgresql.purge import purge
from stores.sql.postgresql.table import PostgresTable
from stores.sql.postgresql.whole_rows import PostgresRows
from stores.swaps import RefusedError

DELETE_ATTEMPTS = 5
_CONFLICTS = (psycopg.errors.SerializationFailure, psycopg.errors.DeadlockDetected)
_BAD_ROWS = (
    psycopg.IntegrityError,
    psycopg.DataError,
    psycopg.errors.RaiseException,
    psycopg.errors.GeneratedAlways,
)


class PostgresDatabase(Database):
    leftovers = (
        "the write-ahead log and any archive, backup or replica made from it, and in the table's"
        " files, its indexes and the planner statistics"
    )
    files_id = None
    tables: dict[str, PostgresTable]

    def __init__(self, url: str) -> None:
        self._url = url

    @contextmanager
    def session(self, wanted: Callable[[], Wanted]) -> Iterator[None]:
        self._wanted = wanted
        with connection.connect(self._url) as self._db:
            with connection.transaction(self._db):
                self.tables = {t: PostgresTable(self._db, t, its) for t, its in wanted().items()}
                self._relations = [each for table in self.tables.values() for each in table.tree]
                if len(set(catalog.oids(self._relations))) < len(self._relations):
                    raise StoreError("the references name one table in two ways")
                catalog.require_the_original(self._db, self._relations)
            yield

    def snapshot(self, *, writing: bool = False) -> AbstractContextManager[None]:
        if writing and connection.in_transaction(self._db):
            raise StoreError("nothing can be changed while a scan is open")
        names = [table.name for table in self.tables.values()]
        return connection.transaction(self._db, snapshot_of=names)

    reading = snapshot

    def atomically(self, change: Callable[[], None]) -> None:
        """The transaction fails if the application changes one of its rows meanwhile."""
        for _ in range(DELETE_ATTEMPTS - 1):
            with suppress(*_CONFLICTS), self.snapshot(writing=True):
                return change()
        with self.snapshot(writing=True):
            return change()

    @contextmanager
    def whole_rows(self, *, writing: bool) -> Iterator[RowsOf]:
        try:
            with self.snapshot(writing=writing):
                # Looked up again under the lock, so that a new heir or column is not missed.
                db, wanted = self._db, self._wanted()
                yield lambda table: PostgresRows(db, PostgresTable(db, table, wanted[table]))
        except (*_BAD_ROWS, *_CONFLICTS) as error:
            if not writing:
                raise
            changed = isinstance(error, _CONFLICTS) and "the row has changed since it was read"
            raise RefusedError(changed or connection.explain(error)) from None

    def query(self, statement: str) -> Iterator[tuple[Any, ...]]:
        with connection.transaction(self._db):
            yield from self._db.cursor().stream(statement)

    def coverage(self, tables: tuple[str, ...], fields: Fields | None) -> Coverage:
        return Coverage(site_of(self._url), tables, fields)

    def pages(
        self, mapped: Sequence[Mapped], but: Collection[str], owner: Column | None = None
    ) -> Iterator[Page | Unread]:
        return database_pages(self._db, [(self.tables[e.name], e) for e in mapped], but, owner)

    def columns_of(self, table: str) -> Collection[str]:
        try:
            return catalog.column_types(self._db, catalog.locate(self._db, table)[0])
        except MissingError:
            return ()

    def schemas(self) -> Mapping[str, Mapping[str, Collection[str]]]:
        return catalog.schemas(self._db)

    def is_among(self, table: str, names: Collection[str]) -> bool:
        oid = self.tables[table].tree[0].oid
        with suppress(StoreError):
            return any(catalog.locate(self._db, name)[0].oid == oid for name in names)
        return False

    def key_columns(self) -> list[Column]:
        return [
            Column(name, key)
            for name, table in self.tables.items()
            for key, column in table.columns.items()
            if column in table.key_columns
        ]

    def tables_with_owners(self, but: Collection[str]) -> list[str]:
        return proposal.tables_with_owners(self._db, but)

    def copies(self) -> list[str]:
        return catalog.dependants(self._db, self._relations)

    def check(self, *, purges: bool) -> list[Check]:
        return preflight.checks(self._db, [t.tree for t in self.tables.values()], purges=purges)

    def purge(self) -> list[str]:
        return purge(self._db, self._relations)

    def read_files(self) -> Iterator[Chunk]:
        raise StoreError("this store's files cannot be read")

    def explain(self, error: Exception) -> str | None:
        return connection.explain(error) if isinstance(error, psycopg.Error) else None
