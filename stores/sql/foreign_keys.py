"""Finds rows of other tables whose foreign keys lead to deleted rows."""

import json
import sqlite3
from collections.abc import Collection
from typing import Any

from stores.sql import schema
from stores.sql.schema import quote

# A foreign key that names no column refers to the primary key.
_BROKEN_KEYS = """
    SELECT 1 FROM pragma_foreign_key_list(:child) WHERE "table" = :parent COLLATE NOCASE
    AND EXISTS (
        SELECT 1 FROM pragma_foreign_key_check(:child) WHERE parent = :parent COLLATE NOCASE
    )
"""
_KEYS_TO_TABLE = """
    SELECT json_group_array(json_array(key."from", coalesce(
        key."to", (SELECT name FROM pragma_table_info(:parent) WHERE pk = key.seq + 1)
    ))) FROM pragma_foreign_key_list(:child) AS key
    WHERE key."table" = :parent COLLATE NOCASE GROUP BY key.id
"""


def referrers(
    db: sqlite3.Connection,
    table: str,
    columns: Collection[str],
    condition: str,
    parameters: list[Any],
) -> list[str]:
    """The tables in which another row has a foreign key to any of these columns of some rows."""
    found, names = [], {name.lower() for name in columns}
    for child in schema.tables(db, "table"):
        for (pairs,) in db.execute(_KEYS_TO_TABLE, {"child": child, "parent": table}).fetchall():
            own, theirs = zip(*json.loads(pairs), strict=True)
            if names.isdisjoint(str(name).lower() for name in theirs):
                continue
            is_own = child.lower() == table.lower()
            query = (
                f"SELECT 1 FROM {quote(child)} WHERE ({', '.join(map(quote, own))}) IN"
                f" (SELECT {', '.join(map(quote, theirs))} FROM {quote(table)} WHERE {condition})"
                f" AND ({condition if is_own else 0}) IS NOT TRUE LIMIT 1"
            )
            if db.execute(query, parameters * (1 + is_own)).fetchall():
                found.append(f"table {child}")
    return found


def dangling(db: sqlite3.Connection, table: str) -> list[str]:
    """The tables with any broken reference to this one, whoever deleted the row."""
    return [
        f"table {child}, which has rows that refer to deleted ones"
        for child in schema.tables(db, "table")
        if child.lower() != table.lower()
        and db.execute(_BROKEN_KEYS, {"child": child, "parent": table}).fetchone()
    ]
