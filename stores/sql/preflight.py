"""Says what an erasure from a SQLite file would meet. Nothing is changed."""

import os
import shutil
import sqlite3
from collections.abc import Iterable
from pathlib import Path

from stores.contract import Check
from stores.sql import schema
from stores.sql.schema import quote


def checks(
    db: sqlite3.Connection, path: Path, tables: Iterable[str], *, purges: bool
) -> list[Check]:
    return [_may_delete(db, path, tables), _may_purge(db, path, purges=purges)]


def _may_delete(db: sqlite3.Connection, path: Path, tables: Iterable[str]) -> Check:
    if not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
        return Check("delete", "failed", "The file and its folder must both be writable.")
    for table in tables:
        try:
            db.execute(f"EXPLAIN DELETE FROM {quote(table)}").close()
        except sqlite3.OperationalError:
            cause = "It is a view, or needs an extension."
            return Check("delete", "failed", f"Rows cannot be deleted from {table}. {cause}")
    return Check("delete", "ok", "The file is writable, and rows can be deleted.")


def locks(db: sqlite3.Connection) -> Check:
    try:
        db.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError:
        return Check("locks", "warning", "The write lock could not be taken just now.")
    db.execute("ROLLBACK")
    return Check("locks", "ok", "The write lock is free.")


def _may_purge(db: sqlite3.Connection, path: Path, *, purges: bool) -> Check:
    if not purges:
        return Check("purge", "warning", "Without purge = true, deleted rows stay in the file.")
    if shutil.disk_usage(path).free < 2 * path.stat().st_size:
        return Check("purge", "failed", "The disk has no room for two more copies of the file.")
    if contentless := [each.name for each in schema.text_indexes(db) if each.content == ""]:
        names = ", ".join(contentless)
        return Check("purge", "warning", f"A contentless index cannot be purged: {names}.")
    return Check("purge", "ok", "There is room to rewrite the file.")


def merged(checks: list[Check]) -> list[Check]:
    """For a store of several files: each finding once, and no `ok` beside trouble of its name."""
    troubled = {each.name for each in checks if each.outcome != "ok"}
    return [c for c in dict.fromkeys(checks) if c.outcome != "ok" or c.name not in troubled]
