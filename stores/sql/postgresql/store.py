"""A store in a PostgreSQL database, with the reads that are quicker there."""

from collections.abc import Collection, Sequence
from typing import Any

from stores.contract import Person, Reading, Record
from stores.rows import Fields, Row, Where
from stores.scopes import Scopes
from stores.sql.database import Database
from stores.sql.ids import CTID
from stores.sql.postgresql.database import PostgresDatabase
from stores.sql.postgresql.table import PostgresTable
from stores.sql.references import Link
from stores.sql.store import SqlStore


class PostgresStore(SqlStore):
    _table: PostgresTable

    def __init__(
        self,
        db: Database | str,
        table: str,
        fields: Fields,
        links: Sequence[Link] = (),
        *,
        purges: bool,
    ) -> None:
        """`db` may be a URL."""
        db = PostgresDatabase(db) if isinstance(db, str) else db
        super().__init__(db, table, fields, links, purges=purges)
        self.has_snapshots = fields.id != CTID

    def _survey_at_once(self, person: Person, *, seen_before: bool, vectors: bool) -> Reading:
        """Where the mapped columns say all that is needed, the others stay on the server."""
        table, fields = self._table, self.fields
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
        if ids and not self._table.may_have(owned, self.fields.id, list(ids)):
            return [], []
        return super()._read_back(owned, ids)

    def _select_all(self, where: Where, *, vectors: bool) -> list[Row]:
        return self._table.select_all(where)
