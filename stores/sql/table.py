"""Reads and deletes the rows of one SQLite table, ordinary or FTS5."""

import json
import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from stores.contract import StoreError
from stores.rows import Row, Where, as_integers, as_text, flatten
from stores.sql import fulltext, schema
from stores.sql.ids import ROWID, Keys, parts_of
from stores.sql.schema import quote

ROWS_AT_ONCE = 100
_UNIQUE_KEYS = """
    SELECT json_group_array(part.name) FROM pragma_index_list(?1) AS key
    JOIN pragma_index_info(key.name) AS part
    LEFT JOIN pragma_table_xinfo(?1) AS col ON col.name = part.name
    WHERE key."unique" AND NOT key.partial AND key.origin <> 'pk'
    GROUP BY key.name HAVING min(ifnull(col."notnull", 0))
"""


class SqliteTable:
    def __init__(self, db: sqlite3.Connection, declared: str, roles: Mapping[str, str]) -> None:
        self._db = db
        self._locate_rows(declared)
        self._resolve_columns(roles)

    def select(self, where: Where) -> Iterator[Row]:
        if not where and self.has_rowids():
            return self._in_pages()
        return (row for row, _ in self.select_with((), where))

    def select_with(self, more: Sequence[str], where: Where) -> Iterator[tuple[Row, Sequence[Any]]]:
        """Each row, and what it has in these columns."""
        condition, parameters = self.condition(where)
        columns = ", ".join([*self.columns.values(), *map(quote, more)])
        query = f"SELECT {columns} FROM {quote(self.name)} WHERE {condition}"
        for values in self._db.execute(query, parameters):
            row = self.row_of(dict(zip(self.columns, values, strict=False)))
            yield row, values[len(self.columns) :]

    def starting_with(self, field: str, prefixes: Sequence[str]) -> Iterator[str]:
        value = self._expression(field)
        query = f"SELECT CAST({value} AS TEXT) FROM {quote(self.name)} WHERE {value} GLOB ?"
        for prefix in prefixes:
            pattern = re.sub(r"[*?\[]", r"[\g<0>]", prefix) + "*"
            yield from (text for (text,) in self._db.execute(query, [pattern]))

    def value_after(self, field: str, last: str) -> str | None:
        value = self._expression(field)
        query = f"SELECT min({value}) FROM {quote(self.name)} WHERE {value} > ?"
        return as_text(self._db.execute(query, [last]).fetchall()[0][0])

    def is_unique(self, field: str) -> bool:
        """Only a row id is surely unique: to a key, 42 and "42" differ."""
        keys = "SELECT lower(name) FROM pragma_table_info(?) WHERE pk"
        indexed = "SELECT 1 FROM pragma_index_list(?) WHERE origin = 'pk'"
        if self._db.execute(keys, [self.name]).fetchall() == [(field.lower(),)]:
            return not self._db.execute(indexed, [self.name]).fetchall()
        is_hidden = self.maps_rowid or ROWID not in map(str.lower, self.columns)
        return is_hidden and field.lower() == ROWID

    def keys(self) -> Keys:
        query = "SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk"
        primary = [name for (name,) in self._db.execute(query, [self.name])]
        others = [json.loads(each) for (each,) in self._db.execute(_UNIQUE_KEYS, [self.name])]
        return [primary, *others] if primary else others

    def any_group(self, field: str, within: str | None, grouping: str) -> bool:
        value, tenant = (_as_text(self._expression(e)) if e else "''" for e in (field, within))
        columns = f"{value} COLLATE BINARY AS value, {tenant} COLLATE BINARY AS tenant"
        query = f"SELECT 1 FROM (SELECT {columns} FROM {quote(self.name)}) GROUP BY {grouping}"
        return bool(self._db.execute(f"{query} LIMIT 1").fetchall())

    def count(self) -> int:
        return int(self._db.execute(f"SELECT count(*) FROM {quote(self.name)}").fetchone()[0])

    def delete(self, where: Where) -> None:
        condition, parameters = self.condition(where)
        with fulltext.unindexing(self._db, self.name, condition, parameters):
            self._db.execute(f"DELETE FROM {quote(self.name)} WHERE {condition}", parameters)

    def unreadable(self, fields: Sequence[str | None]) -> list[str]:
        reasons = []
        for column in sorted({field.split(".")[0] for field in fields if field and "." in field}):
            document = f"CAST({self.columns[column]} AS TEXT)"
            (count,) = self._db.execute(
                f"SELECT count(*) FROM {quote(self.name)}"
                f" WHERE {document} <> '' AND NOT json_valid({document})"
            ).fetchone()
            if count:
                reasons.append(f"{column} is not JSON in {count} row(s), whose owner is unknown")
        return reasons

    def row_of(self, columns: dict[str, Any]) -> Row:
        values = dict(columns)
        for name, value in columns.items():
            if isinstance(value, str | bytes) and value.lstrip()[:1] in ("{", b"{"):
                with suppress(ValueError, RecursionError):
                    values = dict(flatten(name, json.loads(value))) | values
        # A blob is most likely an embedding, and is searched for like one.
        return Row(values, tuple(each for each in columns.values() if isinstance(each, bytes)))

    def _locate_rows(self, declared: str) -> None:
        """An FTS5 table with external content is only an index. Its rows are in that table."""
        self.name, self._rowid = declared, "rowid"
        for index in schema.text_indexes(self._db):
            if index.name.lower() == declared.lower():
                if index.content == "":
                    raise StoreError(f"table {index.name} is contentless, so it names no owners")
                if index.content:
                    self.name, self._rowid = index.content, index.content_rowid

    def _resolve_columns(self, roles: Mapping[str, str]) -> None:
        listed = self._db.execute(
            "SELECT name FROM pragma_table_xinfo(?) WHERE hidden <> 1", [self.name]
        )
        names = [name for (name,) in listed]
        if not names:
            raise StoreError(f"table {self.name} does not exist")
        # SQLite ignores the case of names. Rows are keyed by the mapping's own spelling.
        known = {"rowid": self._rowid} | {name.lower(): name for name in names}
        mapped, joined = {}, {}
        for field, role in roles.items():
            column = field.split(".")[0]
            is_joined = role == "id" and "," in field and column.lower() not in known
            parts = parts_of(field) if is_joined else [column]
            for part in parts:
                if part.lower() not in known:
                    raise StoreError(f"table {self.name} has no column {part} for the {role}")
            if is_joined:
                joined[field] = _joined([known[part.lower()] for part in parts])
            else:
                mapped[column] = known[column.lower()]
        self.maps_rowid = "rowid" in mapped.values()
        others = {name: name for name in names if name not in mapped.values()}
        self.columns = {key: quote(name) for key, name in (others | mapped).items()} | joined

    def has_rowids(self) -> bool:
        query = "SELECT 1 FROM pragma_table_list(?) WHERE type <> 'view' AND NOT wr"
        return bool(self._db.execute(query, [self.name]).fetchall())

    def _in_pages(self) -> Iterator[Row]:
        """Outside WAL mode, one slow statement would lock the application out until its end."""
        table = quote(self.name)
        [(last,)] = self._db.execute(f"SELECT max(_rowid_) FROM {table}").fetchall()
        query = (
            f"SELECT _rowid_, {', '.join(self.columns.values())} FROM {table}"
            f" WHERE _rowid_ BETWEEN ? AND ? ORDER BY _rowid_ LIMIT {ROWS_AT_ONCE}"
        )
        first = -(2**63)
        while page := self._db.execute(query, [first, last]).fetchall():
            for _, *values in page:
                yield self.row_of(dict(zip(self.columns, values, strict=True)))
            if page[-1][0] == last:
                return
            first = page[-1][0] + 1

    def condition(self, where: Where) -> tuple[str, list[Any]]:
        clauses, parameters = ["1"], list[Any]()
        for field, texts in where.items():
            value = self._expression(field)
            blobs = [text.encode(errors="surrogateescape") for text in texts]
            spellings = [*filter(is_unicode, texts), *as_integers(texts), *blobs]
            # The first test can use an index, but obeys the column's collation and affinity,
            # under which "U1" may equal "u1" and "042" may equal 42. The second is exact.
            clauses.append(f"{value} IN ({', '.join('?' * len(spellings))})")
            clauses.append(
                f"{_as_text(value)}"
                f" COLLATE BINARY IN ({', '.join(['CAST(? AS TEXT)'] * len(texts))})"
            )
            parameters += spellings + [
                text if is_unicode(text) else blob for text, blob in zip(texts, blobs, strict=True)
            ]
        return " AND ".join(clauses), parameters

    def _expression(self, field: str) -> str:
        column, *keys = field.split(".")
        if not keys:
            return self.columns.get(column) or _joined(parts_of(column))
        document = f"CAST({self.columns[column]} AS TEXT)"
        path = "$" + "".join(f'."{key}"' for key in keys).replace("'", "''")
        return f"iif(json_valid({document}), json_extract({document}, '{path}'), NULL)"


def _joined(columns: Sequence[str]) -> str:
    return "(" + " || ',' || ".join(f"quote({quote(each)})" for each in columns) + ")"


def _as_text(value: str) -> str:
    whole = f"typeof({value}) = 'real' AND {value} = CAST({value} AS INTEGER)"
    return f"CAST(iif({whole}, CAST({value} AS INTEGER), {value}) AS TEXT)"


def is_unicode(text: str) -> bool:
    """False for an id that was read from a binary column."""
    return text.encode(errors="ignore").decode() == text
