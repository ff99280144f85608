"""Copies a database's tables, whatever they are, to and from lines that fit either database.

A table is a line `{"table": name, "columns": [...]}`, followed by a list for each row.
"""

from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, date, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    Column,
    Connection,
    Date,
    DateTime,
    LargeBinary,
    MetaData,
    Table,
    delete,
    func,
    insert,
    select,
)

from control.base.db import continue_numbering
from control.core.migrations.chains import migrate, table_names
from control.core.migrations.versions import VERSION_TABLE, Chain, version_of

ROWS_AT_ONCE, BYTES_AT_ONCE = 500, 16 * 1024 * 1024

Row = dict[str, Any]


def reflect(connection: Connection, chain: Chain) -> list[Table]:
    """Each table comes after those that it refers to."""
    found = MetaData()
    found.reflect(connection, only=sorted(table_names(chain, str(version_of(connection)))))
    return found.sorted_tables


def rows_of(connection: Connection, table: Table) -> Iterator[Row]:
    at_once = ROWS_AT_ONCE
    if "size" in table.c:  # such a row may hold a whole file
        largest = connection.scalar(select(func.max(table.c.size))) or 1
        at_once = min(at_once, BYTES_AT_ONCE // largest + 1)
    query = select(table).order_by(*table.primary_key).execution_options(yield_per=at_once)
    with connection.execute(query) as rows:
        for row in rows:
            yield {name: _in_utc(value) for name, value in zip(table.c.keys(), row, strict=True)}


def dump(
    connection: Connection, chain: Chain, kept: Callable[[str, Row], Row | None] | None = None
) -> Iterator[Any]:
    for table in reflect(connection, chain):
        yield {"table": table.name, "columns": table.c.keys()}
        rows = rows_of(connection, table)
        for row in filter(None, (kept(table.name, each) for each in rows)) if kept else rows:
            yield [b64encode(v).decode() if isinstance(v, bytes) else v for v in row.values()]


def replace(connection: Connection, chain: Chain, revision: str, lines: Iterable[Any]) -> int:
    """Put these rows in the place of all others, and migrate them. Returns how many there are."""
    for table in reversed(reflect(connection, chain)):
        table.drop(connection)
    connection.exec_driver_sql(f"DROP TABLE {VERSION_TABLE}")
    migrate(connection, chain, revision)
    tables = {table.name: table for table in reflect(connection, chain)}
    for table in reversed(tables.values()):  # a migration may have put rows in
        connection.execute(delete(table))
    count = 0
    for table, rows in _batches(tables, lines):
        connection.execute(insert(table), rows)
        count += len(rows)
    continue_numbering(connection, tables.values())
    migrate(connection, chain)
    return count


def _batches(tables: dict[str, Table], lines: Iterable[Any]) -> Iterator[tuple[Table, list[Row]]]:
    table: Table
    rows: list[Row] = []
    size = 0
    for line in lines:
        if rows and (isinstance(line, dict) or len(rows) == ROWS_AT_ONCE or size > BYTES_AT_ONCE):
            yield table, rows  # noqa: F821
            rows, size = [], 0
        if isinstance(line, dict):
            table = tables[line["table"]]
            readers = {name: _reader(table.c[name]) for name in line["columns"]}
        else:
            cells = zip(readers.items(), line, strict=True)
            rows.append({name: None if v is None else read(v) for (name, read), v in cells})
            size += rows[-1].get("size", 0)
    if rows:
        yield table, rows


def decoded(table: Table, cells: Row) -> Row:
    return {name: None if v is None else _reader(table.c[name])(v) for name, v in cells.items()}


def _reader(column: Column[Any]) -> Callable[[Any], Any]:
    if isinstance(column.type, LargeBinary):
        return b64decode
    if isinstance(getattr(column.type, "impl", column.type), DateTime):
        return datetime.fromisoformat
    if isinstance(column.type, Date):
        return date.fromisoformat
    if isinstance(column.type, JSON):
        column.type.none_as_null = bool(column.nullable)
    return lambda value: value


def _in_utc(value: Any) -> Any:
    """SQLite keeps UTC without saying so, and PostgreSQL answers in the session's zone."""
    if isinstance(value, datetime):
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
    return value
