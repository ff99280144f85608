"""Compares a SQLite file with the schema that a connector was written for."""

import sqlite3
from collections.abc import Collection, Mapping

from stores.contract import StoreError
from stores.sql import schema


def differences(
    db: sqlite3.Connection, known: Mapping[str, str], owner: str, but: Collection[str] = ()
) -> list[str]:
    """What the file has beyond the `known` columns of each table. Raises if it lacks any."""
    unknown = []
    tables = {*schema.tables(db, "table"), *schema.tables(db, "virtual"), *known}
    for table in sorted(tables.difference(but)):
        columns = {name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", [table])}
        if table not in known:
            unknown.append(f"{owner} has a table {table}, which is not known")
        elif not columns >= set(known[table].split()):
            raise StoreError(f"{owner} has a schema that is not known: see table {table}")
        elif extra := columns - set(known[table].split()):
            unknown.append(f"{owner} has a column {table}.{min(extra)}, which is not known")
    return unknown
