"""Removes what deleted rows leave in a SQLite file. Each statement is atomic by itself."""

import sqlite3

from stores.sql import schema
from stores.sql.schema import quote

_PIN_PREFIX = "memwarden_pin_"


def purge(db: sqlite3.Connection, table: str) -> list[str]:
    """Returns what was out of reach."""
    unreached = _rebuild_text_indexes(db) + _dangling_rows(db, table) + _foreign_tables(db)
    _vacuum(db)
    (busy, _, _) = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if busy:
        unreached.append("the write-ahead log, which a reader holds open; erase again once it ends")
    return unreached


def _rebuild_text_indexes(db: sqlite3.Connection) -> list[str]:
    """An index keeps a deleted row's words, and may be fed from any table of the file."""
    unreached = []
    for index in schema.text_indexes(db):
        name = quote(index.name)
        command = "optimize" if index.content == "" else "rebuild"
        try:
            db.execute(f"INSERT INTO {name}({name}) VALUES (?)", [command])
        except sqlite3.OperationalError:  # most often a tokenizer that only the application has
            unreached.append(f"the full-text index {index.name}, which could not be rebuilt")
        if index.content == "":
            unreached.append(f"the contentless full-text index {index.name}")
    return unreached


def _foreign_tables(db: sqlite3.Connection) -> list[str]:
    """An extension such as a vector index keeps its own copies, in a form that is unknown here."""
    known = {index.name for index in schema.text_indexes(db)}
    unreached = []
    for name in sorted(set(schema.tables(db, "virtual")) - known):
        try:
            db.execute(f"SELECT 1 FROM {quote(name)} LIMIT 0")
        except sqlite3.OperationalError:
            unreached.append(f"table {name}, which needs an extension")
    return unreached


def _dangling_rows(db: sqlite3.Connection, table: str) -> list[str]:
    query = """
        SELECT 1 FROM pragma_foreign_key_list(:child) WHERE "table" = :parent COLLATE NOCASE
        AND EXISTS (
            SELECT 1 FROM pragma_foreign_key_check(:child) WHERE parent = :parent COLLATE NOCASE
        )
    """
    return [
        f"table {child}, which has rows that refer to deleted ones"
        for child in schema.tables(db, "table")
        if db.execute(query, {"child": child, "parent": table}).fetchone()
    ]


def _vacuum(db: sqlite3.Connection) -> None:
    # VACUUM renumbers the rows of a table that has neither a key nor an index, which would
    # point saved rowids and full-text indexes at other people's rows. An empty index stops that.
    for table in schema.tables(db, "table"):
        columns = db.execute("SELECT name, pk FROM pragma_table_info(?)", [table]).fetchall()
        if not any(in_key for _, in_key in columns):
            db.execute(
                f"CREATE INDEX IF NOT EXISTS {quote(_PIN_PREFIX + table)}"
                f" ON {quote(table)}({quote(columns[0][0])}) WHERE 0"
            )
    try:
        db.execute("VACUUM")
    finally:
        for table in schema.tables(db, "table"):
            db.execute(f"DROP INDEX IF EXISTS {quote(_PIN_PREFIX + table)}")
