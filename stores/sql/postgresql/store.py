"""A store in a PostgreSQL database."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import psycopg

from stores.census import Census
from stores.contract import Check, IsHeld, Person, Reading, Record, StoreError
from stores.coverage import Coverage
from stores.pages import Column, Page, Unread
from stores.rows import Fields, Row, Where
from stores.scopes import Scopes
from stores.sql.census import SqlCensus
from stores.sql.family import Family
from stores.sql.ids import CTID
from stores.sql.images import RefusedError
from stores.sql.postgresql import catalog, connection, pages, preflight, proposal
from stores.sql.postgresql.purge import purge
from stores.sql.postgresql.table import PostgresTable
from stores.sql.postgresql.whole_rows import PostgresRows
from stores.sql.references import Link
from stores.sql.store import SqlStore

DELETE_ATTEMPTS = 5
_CONFLICTS = (psycopg.errors.SerializationFailure, psycopg.errors.DeadlockDetected)
_BAD_ROWS = (
    psycopg.IntegrityError,
    psycopg.DataError,
    psycopg.errors.RaiseException,
    psycopg.errors.GeneratedAlways,
)


class PostgresStore(SqlStore):
    leftovers = (
        "the write-ahead log and any archive, backup or replica made from it, and in the table's"
        " files, its indexes and the planner statistics"
    )

    def __init__(
        self, url: str, table: str, fields: Fields, links: Sequence[Link] = (), *, purges: bool
    ) -> None:
        super().__init__(table, fields, links, purges=purges)
        self._url = url
        self.has_snapshots = fields.id != CTID

    @contextmanager
    def _session(self) -> Iterator[None]:
        with connection.connect(self._url) as self._db:
            with connection.transaction(self._db):
                self._tables = {
                    name: PostgresTable(self._db, name, roles)
                    for name, roles in self._fields_by_table().items()
                }
                self._relations = [each for table in self._tables.values() for each in table.tree]
                if len(set(catalog.oids(self._relations))) < len(self._relations):
                    raise StoreError("the references name one table in two ways")
                catalog.require_the_original(self._db, self._relations)
            self._dependants: list[str] | None = None
            self._family = Family(self._root, self._links, self._tables)
            yield

    def _snapshot(self, *, writing: bool = False) -> AbstractContextManager[None]:
        """A transaction in which parents and children are seen as of one moment."""
        if writing and connection.in_transaction(self._db):
            raise StoreError("nothing can be changed while a scan is open")
        names = [table.name for table in self._tables.values()]
        return connection.transaction(self._db, snapshot_of=names)

    @contextmanager
    def _whole_rows(self, *, writing: bool) -> Iterator[PostgresRows]:
        try:
            with self._snapshot(writing=writing):
                # Looked up again under the lock, so that a new heir or column is not missed.
                table = PostgresTable(self._db, self._root, self._fields_by_table()[self._root])
                yield PostgresRows(self._db, table)
        except (*_BAD_ROWS, *_CONFLICTS) as error:
            if not writing:
                raise
            changed = isinstance(error, _CONFLICTS) and "the row has changed since it was read"
            raise RefusedError(changed or connection.explain(error)) from None

    def _find(self, person: Person) -> list[Record]:
        with self._snapshot():
            return super()._find(person)

    def _scan(self, *, vectors: bool) -> Iterator[Record]:
        with self._snapshot():
            yield from super()._scan(vectors=vectors)

    def _survey(self, person: Person, saved_ids: Collection[str], *, vectors: bool) -> Reading:
        with self._snapshot():
            return self._with_remark(super()._survey(person, saved_ids, vectors=vectors))

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        with self._snapshot():
            return self._with_remark(super()._verify(person, saved_ids))

    def _survey_at_once(self, person: Person, *, seen_before: bool, vectors: bool) -> Reading:
        """Where the mapped columns say all that is needed, the others stay on the server."""
        table, fields = self._tables[self._root], self.fields
        plain = all(map(table.is_plain, fields.by_role().values()))
        plain = plain and not Scopes(fields).among(table.columns)
        if plain and fields.text and self._ids_are_unique() and table.is_wholly_mapped():
            rows = table.select_texts(self._roles, fields.owned_by(person))
            records = [self._plain_record(row) for row in rows if row[2]]
            if rows and len(records) == len(rows):
                return Reading(records, [], self._doubts_about(person, [], seen_before=True))
        return super()._survey_at_once(person, seen_before=seen_before, vectors=vectors)

    def _plain_record(self, row: Sequence[Any]) -> Record:
        id_, subject, text, tenant, source = row
        values = {name: each for name, each in zip(self._roles, row, strict=True) if name}
        return Record(id_, subject, text, (), (), None, tenant, source, fields=values)

    def _read_back(self, owned: Where, ids: Collection[str]) -> tuple[list[Row], list[Row]]:
        if self.fields.id == CTID:  # a row's place, which it leaves at any change
            ids = ()
        # Asked in one statement, the two reads visit each page once.
        if ids and not self._tables[self._root].may_have(owned, self.fields.id, list(ids)):
            return [], []
        return super()._read_back(owned, ids)

    def _ids_are_unique(self) -> bool:
        return self._tables[self._root].is_unique(self.fields.id)

    @contextmanager
    def census(self) -> Iterator[Census]:
        with self._snapshot():
            yield SqlCensus(self._tables[self._root])

    def _tables_with_owners(self, but: Collection[str]) -> list[str]:
        return proposal.tables_with_owners(self._db, but)

    def _with_remark(self, reading: Reading) -> Reading:
        if self._dependants is None:
            self._dependants = catalog.dependants(self._db, self._relations)
        copies = "; ".join(self._dependants)
        return replace(reading, remark=f"Copies may be in {copies}." if copies else None)

    def _select_all(self, where: Where, *, vectors: bool) -> list[Row]:
        return self._tables[self._root].select_all(where)

    def _list_owners(self, prefixes: Sequence[str]) -> Iterator[str]:
        with self._snapshot():
            yield from self._tables[self._root].starting_with(self.fields.subject, prefixes)

    def _key_columns(self) -> list[Column]:
        return [
            Column(name, key)
            for name, table in self._tables.items()
            for key, column in table.columns.items()
            if column in table.key_columns
        ]

    def _coverage(self) -> Coverage:
        return self._covering(pages.site_of(self._url))

    def _read_pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        beside = [each for each in neighbours if each.site == pages.site_of(self._url)]
        with self._session():
            root = self._tables[self._root]
            alike = [each for each in beside if pages.is_among(self._db, root, each.tables[:1])]
            mapped = [(t, self._mapped(name, t.row_of, alike)) for name, t in self._tables.items()]
            but = [table for each in beside for table in each.tables]
            owner = Column(self._root, self.fields.subject)
            yield from pages.database_pages(self._db, mapped, but, owner)

    def _delete(self, person: Person) -> None:
        self._retrying(partial(super()._delete, person))

    def _delete_tenant(self, tenant: str) -> None:
        self._retrying(partial(super()._delete_tenant, tenant))

    def _retrying(self, delete: Callable[[], None]) -> None:
        """The transaction fails if the application changes one of its rows meanwhile."""
        for _ in range(DELETE_ATTEMPTS - 1):
            with suppress(*_CONFLICTS), self._snapshot(writing=True):
                return delete()
        with self._snapshot(writing=True):
            return delete()

    def _is_tied(self, tenant: str, is_held: IsHeld) -> bool:
        with self._snapshot():
            return super()._is_tied(tenant, is_held)

    def _check(self) -> list[Check]:
        trees = [table.tree for table in self._tables.values()]
        return preflight.checks(self._db, trees, purges=self.purges)

    def _purge(self) -> list[str]:
        with self._session():
            return purge(self._db, self._relations)

    def _explain(self, error: Exception) -> str:
        if isinstance(error, psycopg.Error):
            return connection.explain(error)
        return super()._explain(error)
