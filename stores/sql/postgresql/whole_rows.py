"""Reads and writes whole rows of a PostgreSQL table, for snapshots.

A value travels as the text that its type prints and parses, as it does in a dump.
"""

from collections.abc import Collection, Iterator
from typing import Any

from stores.rows import Fields, Row, Where
from stores.sql.images import WholeRow
from stores.sql.postgresql import catalog
from stores.sql.postgresql.connection import Connection, quote, value, values
from stores.sql.postgresql.table import PostgresTable
from stores.swaps import RefusedError

_WRITABLE = """
    SELECT attname FROM pg_attribute
    WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
"""
_KEYED_BY_BOTH = """
    SELECT EXISTS (SELECT FROM pg_index WHERE indrelid = $1::oid AND indisunique AND 2 = (
        SELECT count(*) FROM pg_attribute
        WHERE attrelid = indrelid AND attnum = ANY(indkey) AND attname = ANY($2::text[])
    ))
"""
_HAS_TRIGGERS = """
    SELECT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = ANY($1::oid[]) AND NOT tgisinternal)
        OR EXISTS (SELECT FROM pg_rewrite WHERE ev_class = ANY($1::oid[]))
"""
_SEQUENCE = """
    SELECT name FROM pg_get_serial_sequence($1::text, $2::text) AS name
    WHERE has_sequence_privilege(name, 'USAGE')
"""
_DELETED = "SELECT coalesce(sum(n_tup_del), 0) FROM pg_stat_xact_user_tables"
# A cast to text would trim the blanks of a char. IS NULL is also true of a row of nulls.
_PRINTED = "CASE num_nulls({0}) WHEN 0 THEN format('%s', {0}) END"


class PostgresRows:
    def __init__(self, db: Connection, table: PostgresTable) -> None:
        self._db, self._table = db, table
        # An heir may have more columns than its parent. A partition is found by its values.
        root, *below = table.tree
        self._homes = {None: root} | {e.name: e for e in below if not e.comes_with_parent}
        self._columns = {heir: values(db, _WRITABLE, e.oid) for heir, e in self._homes.items()}

    def columns(self, heir: str | None) -> Collection[str]:
        return self._columns.get(heir, ())

    def read(self, where: Where) -> Iterator[tuple[Row, WholeRow]]:
        for heir, columns in self._columns.items():
            printed = [_PRINTED.format(quote(name)) for name in columns]
            for row, texts in self._table.select_with(printed, self._only(heir), where):
                yield row, WholeRow(dict(zip(columns, texts, strict=True)), heir)

    def insert(self, row: WholeRow, where: Where) -> None:
        columns = ", ".join(map(quote, row.values))
        marks = ", ".join(f"${n + 1}" for n in range(len(row.values)))
        into = f"{self._homes[row.heir].name}({columns}) OVERRIDING SYSTEM VALUE"
        self._write(f"INSERT INTO {into} VALUES ({marks})", [*row.values.values()], deletes=0)

    def update(self, changes: WholeRow, where: Where) -> None:
        condition = self._table.condition(where)
        first = len(condition.parameters) + 1
        pairs = ", ".join(f"{quote(name)} = ${n}" for n, name in enumerate(changes.values, first))
        self._write(
            f"UPDATE {self._only(changes.heir)} SET {pairs} WHERE {condition}",
            [*condition.parameters, *changes.values.values()],
            deletes=self._table.tree[0].kind == "p",  # a move between partitions counts as one
        )

    def delete(self, where: Where) -> None:
        condition = self._table.condition(where)
        statement = f"DELETE FROM {self._table.name} WHERE {condition}"
        self._write(statement, condition.parameters, deletes=1)

    def referrers(self, where: Where, columns: Collection[str]) -> list[str]:
        # A generated column changes with others, so a key to one always counts.
        unchanged = {name for names in self._columns.values() for name in names} - {*columns}
        return [
            f"table {key.child}"
            for key in catalog.foreign_keys(self._db, self._table.tree)
            if not unchanged.issuperset(key.parent_columns) and self._table.is_led_to(key, where)
        ]

    def free_numbers(self, field: str) -> Iterator[tuple[str, Any]]:
        column = self._table.column_of(field)
        if sequence := value(self._db, _SEQUENCE, self._table.name, column):
            while True:
                yield column, value(self._db, "SELECT nextval($1::text)::text", sequence)

    def ids_are_per_tenant(self, fields: Fields) -> bool:
        both = [self._table.column_of(name) for name in (fields.id, str(fields.tenant))]
        return bool(value(self._db, _KEYED_BY_BOTH, self._homes[None].oid, both))

    def _only(self, heir: str | None) -> str:
        home = self._homes[heir]
        return home.name if home.kind == "p" else f"ONLY {home.name}"

    def _write(self, statement: str, parameters: list[Any], *, deletes: int) -> None:
        if not value(self._db, _HAS_TRIGGERS, catalog.oids(self._table.tree)):
            self._db.execute(statement, parameters)
            return
        if value(self._db, "SHOW track_counts") == "off":
            raise RefusedError("without track_counts, what the table's triggers delete is unknown")
        before = value(self._db, _DELETED)
        self._db.execute(statement, parameters)
        if value(self._db, _DELETED) - before > deletes:
            raise RefusedError("a trigger or rule would delete other rows")
