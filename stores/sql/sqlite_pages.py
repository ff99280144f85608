"""Reads every table of a SQLite file for the cross-check."""

import sqlite3
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

from stores.pages import Cells, Column, Page, Unread, next_size
from stores.sql import schema
from stores.sql.ids import sure_ids
from stores.sql.pages import FIRST_PAGE_ROWS, Mapped, Source, fetched, size_of, table_pages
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
        yield from table_pages(_source(db, table), how, owner, target)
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
                yield from table_pages(_source(db, SqliteTable(db, name, {})), None, owner, target)


def foreign_keys(db: sqlite3.Connection, table: str) -> dict[str, Column]:
    return {name: Column(*to) for name, *to in db.execute(_FOREIGN_KEYS, [table])}


def _is_a_view_of_an_index(db: sqlite3.Connection, name: str) -> bool:
    query = "SELECT 1 FROM sqlite_master WHERE name = ? AND sql LIKE '%USING fts%vocab%'"
    return bool(db.execute(query, [name]).fetchall())


def _source(db: sqlite3.Connection, table: SqliteTable) -> Source:
    id_field = next(iter(sure_ids(table.keys(), has_rowids=table.has_rowids())), None)
    columns, leads = table.columns, foreign_keys(db, table.name)
    return Source(table.name, list(columns), _batches(db, table, columns), leads, id_field)


def _batches(
    db: sqlite3.Connection, table: SqliteTable, columns: Mapping[str, str]
) -> Iterator[Sequence[Cells]]:
    [(encoding,)] = db.execute("PRAGMA encoding")
    if table.has_rowids() and encoding == "UTF-8":
        return _joined_by_sqlite(db, quote(table.name), list(columns.values()))
    cell = "iif(typeof({0}) = 'blob', {0}, ifnull(CAST({0} AS TEXT), ''))"
    cells = ", ".join(map(cell.format, columns.values()))
    return _row_by_row(db, f"SELECT {cells} FROM {quote(table.name)}")


def _joined_by_sqlite(
    db: sqlite3.Connection, table: str, columns: Sequence[str]
) -> Iterator[Sequence[Cells]]:
    """One statement for each page, so that no writer waits for long."""
    joined = ", ".join(f"CAST(group_concat(ifnull({each}, ''), ?3) AS BLOB)" for each in columns)
    last = f"SELECT _rowid_ FROM {table} WHERE _rowid_ >= ?1 ORDER BY 1 LIMIT 1 OFFSET ?2 - 1"
    query = (
        f"SELECT count(*), max(_rowid_), {joined} FROM {table}"
        f" WHERE _rowid_ BETWEEN ?1 AND ifnull(({last}), {2**63 - 1})"
    )
    first, size = -(2**63), FIRST_PAGE_ROWS
    while first < 2**63:
        [(count, end, *cells)] = db.execute(query, [first, size, Cells.separator.decode()])
        if not count:
            return
        batch = [Cells(each or b"", count) for each in cells]
        first, size = end + 1, next_size(count, size_of(batch))
        yield batch


def _row_by_row(db: sqlite3.Connection, query: str) -> Iterator[Sequence[Cells]]:
    with _as_bytes(db):
        cursor = db.execute(query)

    def fetch(size: int) -> list[tuple[bytes, ...]]:
        with _as_bytes(db):
            return cursor.fetchmany(size)

    yield from fetched(fetch)


@contextmanager
def _as_bytes(db: sqlite3.Connection) -> Iterator[None]:
    usual, db.text_factory = db.text_factory, bytes
    try:
        yield
    finally:
        db.text_factory = usual
