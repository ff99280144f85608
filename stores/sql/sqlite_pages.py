"""Reads every table of a SQLite file for the cross-check."""

import sqlite3
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from stores.pages import Column, Page, Unread, next_size
from stores.sql import schema
from stores.sql.ids import sure_ids
from stores.sql.pages import (
    FIRST_PAGE_ROWS,
    Mapped,
    Source,
    size_of,
    table_pages,
    tied_to_the_owner,
)
from stores.sql.schema import quote
from stores.sql.table import SqliteTable

_FOREIGN_KEYS = """
    SELECT key."from", lower(key."table"), lower(coalesce(key."to",
        (SELECT name FROM pragma_table_info(key."table") WHERE pk = key.seq + 1), 'rowid'))
    FROM pragma_foreign_key_list(?) AS key
"""


def database_pages(
    db: sqlite3.Connection,
    mapped: Sequence[tuple[SqliteTable, Mapped]] = (),
    but: Collection[str] = (),
    owner: Column | None = None,
) -> Iterator[Page | Unread]:
    """The mapped tables, then all others `but` these. An index of a table is covered with it."""
    target = None
    if owner and mapped:
        target = foreign_keys(db, mapped[0][0].name).get(owner.field)
    for table, how in mapped:
        yield from _pages(db, table, how, owner, target)
    indexes = {each.name.lower(): each for each in schema.text_indexes(db)}
    covered = {table.name.lower() for table, _ in mapped} | set(map(str.lower, but))
    covered |= {(indexes[name].content or "").lower() for name in covered & indexes.keys()}
    for name in sorted(schema.tables(db, "table") + schema.tables(db, "virtual")):
        index = indexes.get(name.lower())
        if name.lower() in covered or (index and index.content is not None):
            continue
        try:
            schema.read_all(db, name).close()
        except schema.NeedsExtensionError:
            yield Unread("table", name, "it needs an extension")
        else:
            if not _is_a_view_of_an_index(db, name):
                yield from _pages(db, SqliteTable(db, name, {}), None, owner, target)


def foreign_keys(db: sqlite3.Connection, table: str) -> dict[str, Column]:
    return {name: Column(*to) for name, *to in db.execute(_FOREIGN_KEYS, [table])}


def _is_a_view_of_an_index(db: sqlite3.Connection, name: str) -> bool:
    query = "SELECT 1 FROM sqlite_master WHERE name = ? AND sql LIKE '%USING fts%vocab%'"
    return bool(db.execute(query, [name]).fetchall())


def _pages(
    db: sqlite3.Connection,
    table: SqliteTable,
    mapped: Mapped | None,
    owner: Column | None,
    target: Column | None,
) -> Iterator[Page]:
    id_field = next(iter(sure_ids(table.keys(), has_rowids=table.has_rowids())), None)
    columns, leads = table.columns, foreign_keys(db, table.name)
    source = Source(table.name, list(columns), _batches(db, table, columns), leads, id_field)
    return table_pages(tied_to_the_owner(source, owner, target) if owner else source, mapped)


def _batches(
    db: sqlite3.Connection, table: SqliteTable, columns: Mapping[str, str]
) -> Iterator[Sequence[Sequence[bytes]]]:
    """One statement for each page, so that no writer waits for long."""
    [(encoding,)] = db.execute("PRAGMA encoding")
    cell = "ifnull(CAST({0} AS TEXT), '')"
    cell = cell if encoding == "UTF-8" else f"iif(typeof({{0}}) = 'blob', {{0}}, {cell})"
    select = f"{', '.join(map(cell.format, columns.values()))} FROM {quote(table.name)}"
    size, rows = FIRST_PAGE_ROWS, list[Any]()
    if table.has_rowids():
        query, first = f"SELECT _rowid_, {select} WHERE _rowid_ >= ? ORDER BY 1 LIMIT ?", -(2**63)
        while first < 2**63:
            with _as_bytes(db):
                rows = db.execute(query, [first, size]).fetchall()
            if not rows:
                return
            _, *batch = zip(*rows, strict=True)
            first, size = rows[-1][0] + 1, next_size(len(rows), size_of(batch))
            yield batch
        return
    with _as_bytes(db):
        cursor = db.execute(f"SELECT {select}")
    while True:
        with _as_bytes(db):
            rows = cursor.fetchmany(size)
        if not rows:
            return
        batch = list(zip(*rows, strict=True))
        size = next_size(len(rows), size_of(batch))
        yield batch


@contextmanager
def _as_bytes(db: sqlite3.Connection) -> Iterator[None]:
    usual, db.text_factory = db.text_factory, bytes
    try:
        yield
    finally:
        db.text_factory = usual
