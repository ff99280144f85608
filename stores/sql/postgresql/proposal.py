"""Guesses which tables of a database hold people's records."""

from collections.abc import Collection, Iterator
from contextlib import suppress

import psycopg

from stores.contract import StoreError
from stores.guessing import guess_block, guess_owner
from stores.settings import Proposal, Skipped
from stores.sql.census import QuickCensus, SqlCensus
from stores.sql.ids import CTID, likely_ids, sure_ids
from stores.sql.postgresql import catalog
from stores.sql.postgresql.connection import Connection, connect, explain, transaction, values
from stores.sql.postgresql.table import PostgresTable

_TABLES = r"""
    SELECT c.oid::regclass::text FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p') AND nspname !~ '^(pg_|information_schema$)'
    AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid)
    AND has_schema_privilege(n.oid, 'USAGE') AND c.oid <> ALL($1::oid[]) ORDER BY 1
"""


def guess_tables(url: str) -> Iterator[Proposal]:
    try:
        with connect(url) as db:
            yield from (_guess(db, name) for name in values(db, _TABLES, []))
    except psycopg.Error as error:
        raise StoreError(explain(error)) from None


def tables_with_owners(db: Connection, but: Collection[str]) -> list[str]:
    found = []
    for name in values(db, _TABLES, catalog.oids_of(db, but)):
        with suppress(StoreError, psycopg.errors.InsufficientPrivilege), transaction(db):
            table = PostgresTable(db, name, {})
            if guess_owner(SqlCensus(table), table.types):
                found.append(name)
    return found


def _guess(db: Connection, name: str) -> Proposal:
    try:
        with transaction(db):
            table = PostgresTable(db, name, {})
            ids = [*likely_ids(table.keys, list(table.types)), CTID]
            census = QuickCensus(table, sure_ids(table.keys))
            return guess_block({"table": name}, census, ids, table.types)
    except StoreError as error:
        return Skipped(name, str(error))
    except psycopg.errors.InsufficientPrivilege as error:
        return Skipped(name, explain(error))
