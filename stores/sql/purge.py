"""Removes what deleted rows leave in a SQLite file. Each statement is atomic by itself."""

import sqlite3

from stores.sql import foreign_keys, fulltext, schema
from stores.sql.schema import quote

_PIN_PREFIX = "memwarden_pin_"


def purge(db: sqlite3.Connection, tables: list[str]) -> list[str]:
    """Returns what was out of reach."""
    unreached = fulltext.purge(db, tables) + _foreign_tables(db)
    unreached += [place for table in tables for place in foreign_keys.dangling(db, table)]
    _vacuum(db)
    (busy, _, _) = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if busy:
        unreached.append("the write-ahead log, which a reader holds open; erase again once it ends")
    return unreached


def _foreign_tables(db: sqlite3.Connection) -> list[str]:
    """An extension such as a vector index keeps its own copies, in a form that is unknown here."""
    known = {index.name for index in schema.text_indexes(db)}
    unreached = []
    for name in sorted(set(schema.tables(db, "virtual")) - known):
        try:
            schema.read_all(db, name).close()
        except schema.NeedsExtensionError:
            unreached.append(f"table {name}, which needs an extension")
    return unreached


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
