"""Keeps the full-text indexes of a SQLite file in step with an erasure."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from stores.sql import schema
from stores.sql.schema import TextIndex, quote


@contextmanager
def unindexing(
    db: sqlite3.Connection, table: str, condition: str, parameters: list[Any]
) -> Iterator[None]:
    """Around a delete, take its rows out of each FTS5 index whose triggers did not.

    Left there, they would break searches, and match whichever row is given their id next.
    """
    shadows, doomed = schema.tables(db, "shadow"), []
    for index in schema.text_indexes(db):
        is_fts5_with_sizes = {f"{index.name}_config", f"{index.name}_docsize"} <= {*shadows}
        if _is_fed_by(index, table) and is_fts5_with_sizes:
            columns = _columns(db, index)
            query = f"SELECT {quote(index.content_rowid)}, {columns} FROM {quote(table)}"
            rows = db.execute(f"{query} WHERE {condition}", parameters).fetchall()
            doomed += [(index, columns, row) for row in rows]
    yield
    for index, columns, row in doomed:
        name, rowid = quote(index.name), quote(index.content_rowid)
        db.execute(
            f"INSERT INTO {name}({name}, rowid, {columns}) SELECT 'delete'{', ?' * len(row)}"
            f" WHERE EXISTS (SELECT 1 FROM {quote(index.name + '_docsize')} WHERE id = ?1)"
            f" AND NOT EXISTS (SELECT 1 FROM {quote(table)} WHERE {rowid} = ?1)",
            row,
        )


@contextmanager
def reindexing(
    db: sqlite3.Connection, table: str, condition: str, parameters: list[Any], *, leave: set[str]
) -> Iterator[None]:
    """Around any change to some rows, do for each index what its triggers would have."""
    indexes = [i for i in schema.text_indexes(db) if _is_fed_by(i, table) and i.name not in leave]
    shadows, rows = schema.tables(db, "shadow"), f"FROM {quote(table)} WHERE {condition}"
    for index in indexes:
        for (rowid,) in db.execute(f"SELECT {quote(index.content_rowid)} {rows}", parameters):
            sizes = f"{index.name}_docsize"  # taking out what was never indexed damages an index
            indexed = f"SELECT 1 FROM {quote(sizes)} WHERE rowid = ?"
            if sizes not in shadows or db.execute(indexed, [rowid]).fetchall():
                db.execute(f"DELETE FROM {quote(index.name)} WHERE rowid = ?", [rowid])
    yield
    for index in indexes:
        columns = _columns(db, index)
        db.execute(
            f"INSERT INTO {quote(index.name)}(rowid, {columns})"
            f" SELECT {quote(index.content_rowid)}, {columns} {rows}",
            parameters,
        )


def purge(db: sqlite3.Connection, erased_from: list[str]) -> list[str]:
    """Drop the words of deleted rows from every index. Returns those that may keep some."""
    unreached, tables = [], {name.lower() for name in schema.tables(db, "table")}
    for index in schema.text_indexes(db):
        # Rebuilding an index of some other table could change what the application finds there.
        is_ours = any(_is_fed_by(index, table) for table in erased_from)
        command = "rebuild" if index.content is None or is_ours else "optimize"
        try:
            db.execute(
                f"INSERT INTO {quote(index.name)}({quote(index.name)}) VALUES (?)", [command]
            )
        except sqlite3.OperationalError:  # most often a tokenizer that only the application has
            unreached.append(f"the full-text index {index.name}, which could not be rebuilt")
        if index.content is not None and index.content.lower() not in tables:
            unreached.append(f"the full-text index {index.name}, contentless or fed by a view")
    return unreached


def _columns(db: sqlite3.Connection, index: TextIndex) -> str:
    listed = db.execute("SELECT name FROM pragma_table_info(?)", [index.name])
    return ", ".join(quote(name) for (name,) in listed)


def _is_fed_by(index: TextIndex, table: str) -> bool:
    return index.content is not None and index.content.lower() == table.lower()
