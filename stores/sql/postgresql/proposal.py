"""Guesses which tables of a database hold people's records."""

from contextlib import suppress

import psycopg

from stores.contract import StoreError
from stores.guessing import guess_fields
from stores.sql.postgresql.connection import Connection, connect, explain, transaction, values
from stores.sql.postgresql.table import PostgresTable

_READABLE = r"""
    SELECT c.oid::regclass::text FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p') AND nspname !~ '^(pg_|information_schema$)'
    AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid)
    AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT') ORDER BY 1
"""
_PRIMARY_KEY = """
    SELECT attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
    WHERE indrelid = $1::regclass AND indisprimary AND indnkeyatts = 1
"""


def guess_tables(url: str) -> dict[str, dict[str, str]]:
    """A likely mapping for each table that seems to have owners, and that the role sees whole."""
    guesses = {}
    try:
        with connect(url) as db:
            for name in values(db, _READABLE):
                with suppress(StoreError):
                    if fields := _guess(db, name):
                        guesses[name] = fields
    except psycopg.Error as error:
        raise StoreError(explain(error)) from None
    return guesses


def _guess(db: Connection, name: str) -> dict[str, str] | None:
    with transaction(db):
        table = PostgresTable(db, name, {})
        key = next(iter(values(db, _PRIMARY_KEY, name)), None)
        return guess_fields(table.select({}), names=table.types, key=key)
