"""Reads and deletes the rows of one PostgreSQL table, its partitions and its heirs."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count
from typing import Any

from stores.contract import StoreError
from stores.rows import Row, Where, flatten
from stores.sql.ids import CTID, parts_of
from stores.sql.postgresql import catalog
from stores.sql.postgresql.connection import Connection, quote, value
from stores.sql.postgresql.matching import Condition, Field, without_unstorable

FETCH_SIZE = 500
# These name nobody and are large. They would only serve a search of files, which are the server's.
UNREAD = ("vector", "halfvec", "sparsevec", "tsvector")
_READ_AS = {"bytea": "{}", "array": "to_json({})::text", "numeric": "trim_scale({})::text"}
_NAMELESS = ("bool", "date", "time", "timestamp", "timestamptz", "interval", "float4", "float8")
_cursor_numbers = count()


def as_text(column: str, kind: str) -> str:
    """An expression for its value as text, or as bytes if it is a bytea."""
    return _READ_AS.get(kind, "{}::text").format(quote(column))


class PostgresTable:
    def __init__(self, db: Connection, declared: str, roles: Mapping[str, str]) -> None:
        self._db = db
        self.tree = catalog.locate(db, declared)
        self.name = self.tree[0].name
        self.types = catalog.column_types(db, self.tree[0])
        self._fields = {field: self._resolve(field, role) for field, role in roles.items()}
        # Rows are keyed by the mapping's own spelling.
        mapped = {
            name.rsplit(".", len(field.keys))[0]: field.column
            for name, field in self._fields.items()
            if not field.parts
        }
        joined = {name: field.joined for name, field in self._fields.items() if field.parts}
        self.columns = {
            name: name
            for name, kind in self.types.items()
            if kind not in UNREAD and name not in mapped.values()
        } | mapped
        documents = {field.column for field in self._fields.values() if field.keys}
        self._documents = [
            key
            for key, name in self.columns.items()
            if name in documents or self.types[name] in ("json", "jsonb", "array")
        ]
        self._selected = {key: self._read(name) for key, name in self.columns.items()} | joined
        self._query = f"SELECT {', '.join(self._selected.values())} FROM {self.name}"
        keys = catalog.foreign_keys(db, self.tree)
        self._cascades = [each for each in keys if each.cascades]
        self.key_columns = {column for each in keys for column in each.parent_columns}
        self.keys = catalog.unique_keys(db, self.tree)

    def select(self, where: Where) -> Iterator[Row]:
        condition = self.condition(where)
        return map(self._row, self._fetch(f"{self._query} WHERE {condition}", condition.parameters))

    def select_all(self, where: Where) -> list[Row]:
        """In one exchange with the server, where a cursor takes at least three."""
        condition = self.condition(where)
        rows = self._db.execute(f"{self._query} WHERE {condition}", condition.parameters).fetchall()
        return list(map(self._row, rows))

    def select_texts(self, fields: Sequence[str | None], where: Where) -> list[tuple[Any, ...]]:
        """These fields of each row, and nothing else. Each is None, or passes `is_plain`."""
        columns = (self._read(self.column_of(field)) if field else "NULL" for field in fields)
        condition = self.condition(where)
        query = f"SELECT {', '.join(columns)} FROM {self.name} WHERE {condition}"
        return self._db.execute(query, condition.parameters).fetchall()

    def may_have(self, where: Where, field: str, texts: Sequence[str]) -> bool:
        """False only if `where` chooses no row, and none has one of these values in the field."""
        first = self.condition(where)
        second = Condition(first.parameters)
        second.allow(self._fields[field], texts)
        query = f"SELECT count(*) FROM {self.name} WHERE {first} OR {second}"
        return bool(value(self._db, query, *second.parameters))

    def select_with(
        self, more: Sequence[str], source: str, where: Where
    ) -> Iterator[tuple[Row, Sequence[Any]]]:
        """Each row of one table of the tree, and the values of these expressions."""
        condition = self.condition(where)
        columns = ", ".join([*self._selected.values(), *more])
        query = f"SELECT {columns} FROM {source} WHERE {condition}"
        for read in self._fetch(query, condition.parameters):
            yield self._row(read), read[-len(more) :]

    def starting_with(self, field: str, prefixes: Sequence[str]) -> Iterator[str]:
        found = self._fields[field]
        value = (
            f"{quote(found.column)}::jsonb #>> $2::text[]"
            if found.keys
            else self._read(found.column)
        )
        patterns = [
            re.sub(r"[\\%_]", r"\\\g<0>", each) + "%" for each in without_unstorable(prefixes)
        ]
        query = f'SELECT {value} FROM {self.name} WHERE ({value}) COLLATE "C" LIKE $1'
        for pattern in patterns:
            parameters: list[Any] = [pattern, list(found.keys)] if found.keys else [pattern]
            yield from (text for (text,) in self._fetch(query, parameters))

    def value_after(self, field: str, last: str) -> str | None:
        found = self._fields[field]
        text = quote(found.column) if found.type == "text" and not found.keys else self._text(found)
        query = f"SELECT min({text})::text FROM {self.name} WHERE {text} > $1::text"
        after: str | None = value(self._db, query, last)
        return after

    def delete(self, where: Where) -> None:
        """Needs REPEATABLE READ, in which a cascade fails on a row that was not seen here."""
        for key in self._cascades:
            if self.is_led_to(key, where):
                raise StoreError(
                    f"a cascade would take rows of table {key.child} that may be someone else's,"
                    " so nothing was deleted; see `references`"
                )
        condition = self.condition(where)
        self._db.execute(f"DELETE FROM {self.name} WHERE {condition}", condition.parameters)

    def is_led_to(self, key: catalog.ForeignKey, where: Where) -> bool:
        """Whether this key leads from any other row to one of those chosen."""
        condition = self.condition(where)
        spared = f"({condition}) IS NOT TRUE" if key.to_itself else "true"
        own, theirs = (", ".join(map(quote, e)) for e in (key.child_columns, key.parent_columns))
        query = (
            f"SELECT EXISTS (SELECT FROM {key.child} WHERE {spared}"
            f" AND ({own}) IN (SELECT {theirs} FROM {key.parent} WHERE {condition}))"
        )
        return bool(value(self._db, query, *condition.parameters))

    def is_plain(self, field: str) -> bool:
        """Whether it is a whole column, whose text is its value."""
        found = self._fields[field]
        return not (found.keys or found.parts or found.type == "bytea" or field in self._documents)

    def is_wholly_mapped(self) -> bool:
        """Whether no column that is not mapped can hold a key or a person's id."""
        mapped = {field.column for field in self._fields.values()}
        others = set(self.columns.values()) - mapped
        return all(self.types[e] in _NAMELESS and e not in self.key_columns for e in others)

    def is_unique(self, field: str) -> bool:
        found = self._resolve(field, "id")
        columns = {each.column for each in found.parts or [found] if not each.keys}
        return CTID in columns or any(map(columns.issuperset, self.keys))

    def any_group(self, field: str, within: str | None, grouping: str) -> bool:
        tenant = self._text(self._resolve(within, "tenant")) if within else "''::text"
        columns = f"{self._text(self._resolve(field, 'id'))} AS value, {tenant} AS tenant"
        groups = f"SELECT FROM (SELECT {columns} FROM {self.name}) AS pairs GROUP BY {grouping}"
        return bool(value(self._db, f"SELECT EXISTS ({groups})"))

    def column_of(self, field: str) -> str:
        return self._fields[field].column

    def _resolve(self, field: str, role: str) -> Field:
        if role == "id" and field == CTID:  # which each partition and heir numbers by itself
            return Field(CTID, "tid", parts=(Field("tableoid", "oid"), Field(CTID, "tid")))
        if role == "id" and "," in field and field not in self.types:
            parts = tuple(self._resolve(each, "id's part") for each in parts_of(field))
            if any(each.keys for each in parts):
                raise StoreError("an id of several columns cannot reach into JSON")
            return Field(parts[-1].column, "text", parts=parts)
        first, *keys = [field] if field in self.types else field.split(".")
        name = first.strip('"') if first not in self.types else first
        alike = (
            [name] if name in self.types else [n for n in self.types if n.lower() == name.lower()]
        )
        if len(alike) != 1:
            raise StoreError(f"table {self.name} has no column {first} for the {role}")
        return Field(alike[0], self.types[alike[0]], tuple(keys))

    def condition(self, where: Where) -> Condition:
        condition = Condition()
        for field, texts in where.items():
            condition.require(self._fields[field], texts)
        return condition

    def _text(self, field: Field) -> str:
        text = field.joined if field.parts else f"({self._read(field.column)})::text"
        if field.keys:
            path = ", ".join("'" + key.replace("'", "''") + "'" for key in field.keys)
            text = f"{quote(field.column)}::jsonb #>> ARRAY[{path}]"
        return f'({text}) COLLATE "C"'

    def _read(self, column: str) -> str:
        return as_text(column, self.types[column])

    def _fetch(self, query: str, parameters: list[Any]) -> Iterator[tuple[Any, ...]]:
        # The transaction's end closes the cursor of a reader that stopped early.
        cursor = f"memwarden_{next(_cursor_numbers)}"
        self._db.execute(f"DECLARE {cursor} NO SCROLL CURSOR FOR {query}", parameters)
        fetched = FETCH_SIZE
        while fetched == FETCH_SIZE:
            rows = self._db.execute(f"FETCH {FETCH_SIZE} FROM {cursor}").fetchall()
            fetched = len(rows)
            yield from rows
        self._db.execute(f"CLOSE {cursor}")

    def _row(self, read: tuple[Any, ...]) -> Row:
        return self.row_of(dict(zip(self._selected, read, strict=False)))

    def row_of(self, columns: Mapping[str, Any]) -> Row:
        values = dict(columns)
        for key in self._documents:
            with suppress(TypeError, ValueError, RecursionError):
                values.update(flatten(key, json.loads(values[key])))
        return Row(values)
