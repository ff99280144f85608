"""Reads and writes whole rows of a SQLite table, for snapshots."""

import sqlite3
from base64 import b64decode, b64encode
from collections.abc import Collection, Iterator
from typing import Any

from stores.rows import Fields, Row, Where
from stores.sql import foreign_keys, fulltext, schema
from stores.sql.images import WholeRow
from stores.sql.schema import quote
from stores.sql.table import SqliteTable, is_unicode
from stores.swaps import RefusedError

_UNIQUE_KEYS = """
    SELECT group_concat(lower(part.name), char(0))
    FROM pragma_index_list(?) AS key, pragma_index_info(key.name) AS part
    WHERE key."unique" GROUP BY key.name
"""
# A primary key that has no index of its own is another name for the rowid.
_ROW_NUMBER = """
    SELECT name FROM pragma_table_info(:table)
    WHERE pk AND NOT EXISTS (SELECT 1 FROM pragma_index_list(:table) WHERE origin = 'pk')
"""
_REMEMBERS_NUMBERS = "SELECT 1 FROM sqlite_master WHERE name = 'sqlite_sequence'"


class SqliteRows:
    def __init__(self, db: sqlite3.Connection, table: SqliteTable) -> None:
        self._db, self._table, self._name = db, table, quote(table.name)
        listed = "SELECT name FROM pragma_table_xinfo(?) WHERE hidden = 0"  # none is generated
        self._columns = [name for (name,) in db.execute(listed, [table.name])]
        if table.maps_rowid and "rowid" not in map(str.lower, self._columns):
            self._columns.append("rowid")

    def columns(self, heir: str | None) -> Collection[str]:
        return self._columns

    def read(self, where: Where) -> Iterator[tuple[Row, WholeRow]]:
        for row, values in self._table.select_with(self._columns, where):
            yield row, WholeRow(dict(zip(self._columns, map(_as_json, values), strict=True)))

    def insert(self, row: WholeRow, where: Where) -> None:
        marks, values = zip(*map(_bound, row.values.values()), strict=True)
        columns = ", ".join(map(quote, row.values))
        into = f"INTO {self._name}({columns}) VALUES ({', '.join(marks)})"
        self._write(f"INSERT {self._on_conflict()} {into}", [*values], where)

    def update(self, changes: WholeRow, where: Where) -> None:
        marks, values = zip(*map(_bound, changes.values.values()), strict=True)
        pairs = ", ".join(f"{quote(c)} = {m}" for c, m in zip(changes.values, marks, strict=True))
        condition, parameters = self._table.condition(where)
        statement = f"UPDATE {self._on_conflict()} {self._name} SET {pairs} WHERE {condition}"
        self._write(statement, [*values, *parameters], where)

    def delete(self, where: Where) -> None:
        condition, parameters = self._table.condition(where)
        self._write(f"DELETE FROM {self._name} WHERE {condition}", parameters, where)

    def referrers(self, where: Where, columns: Collection[str]) -> list[str]:
        chosen = self._table.condition(where)
        return foreign_keys.referrers(self._db, self._table.name, columns, *chosen)

    def free_numbers(self, field: str) -> Iterator[tuple[str, Any]]:
        name = self._table.name
        keys = self._db.execute(_ROW_NUMBER, {"table": name}).fetchall()
        column = keys[0][0] if keys else "rowid"
        if column in self._columns and field.lower() in (column.lower(), "rowid"):
            (last,) = self._db.execute(f"SELECT max(rowid) FROM {self._name}").fetchone()
            if self._db.execute(_REMEMBERS_NUMBERS).fetchall():
                used = "SELECT seq FROM sqlite_sequence WHERE name = ? COLLATE NOCASE"
                last = max([last, *(seq for (seq,) in self._db.execute(used, [name]))])
            yield from ((column, number) for number in range(last + 1, 2**63))

    def ids_are_per_tenant(self, fields: Fields) -> bool:
        both = {fields.id.lower(), str(fields.tenant).lower()}
        keys = self._db.execute(_UNIQUE_KEYS, [self._table.name]).fetchall()
        return any(both <= set((key or "").split("\0")) for (key,) in keys)

    def _on_conflict(self) -> str:
        """The table's own ON CONFLICT REPLACE would delete whichever row is in the way."""
        query = "SELECT 1 FROM sqlite_master WHERE name = ? COLLATE NOCASE AND sql LIKE '%replace%'"
        return "OR ABORT" if self._db.execute(query, [self._table.name]).fetchall() else ""

    def _write(self, statement: str, parameters: list[Any], where: Where) -> None:
        effects = schema.trigger_effects(self._db, statement, parameters)
        emptied = effects.deletes & {*schema.tables(self._db, "table")}
        before = {table: self._others_in(table, where) for table in emptied}
        chosen = self._table.condition(where)
        with fulltext.reindexing(self._db, self._table.name, *chosen, leave=effects.writes):
            self._db.execute(statement, parameters)
        for table, count in before.items():
            if self._others_in(table, where) < count:
                raise RefusedError(f"a trigger would delete other rows, in table {table}")

    def _others_in(self, table: str, where: Where) -> int:
        (count,) = self._db.execute(f"SELECT count(*) FROM {quote(table)}").fetchone()
        is_own = table.lower() == self._table.name.lower()
        return int(count) - (len(list(self._table.select(where))) if is_own else 0)


def _as_json(value: Any) -> Any:
    return {"blob": b64encode(value).decode()} if isinstance(value, bytes) else value


def _bound(value: Any) -> tuple[str, Any]:
    if isinstance(value, dict):
        return "?", b64decode(value["blob"])
    if isinstance(value, str) and not is_unicode(value):
        return "CAST(? AS TEXT)", value.encode(errors="surrogateescape")
    return "?", value
