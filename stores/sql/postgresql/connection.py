"""Connects to a database that belongs to another program, and explains its errors."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import psycopg

from stores.contract import StoreError

LOCK_WAIT_SECONDS = 5.0
CONNECT_WAIT_SECONDS = 10

Connection = psycopg.Connection[tuple[Any, ...]]

# By SQLSTATE, or by its class. The server's own messages quote values.
_FAILURES = {
    "08": "the connection to the server was lost",
    "22": "a value could not be read as its mapping needs, such as text that is not JSON",
    "23": "a constraint refused the change",
    "25006": "the role or the database is read-only",
    "40": "the application kept changing the same rows",
    "42501": "the role lacks a privilege, or row security would hide rows from it",
    "53100": "the server's disk is full",
    "55P03": "another program holds a lock on a table",
    "57": "the server cancelled the statement",
    "P0": "a trigger refused the change",
}
_OUTDATED_COLLATION = """
    SELECT bool_or(CASE collprovider WHEN 'd' THEN {default}
                   ELSE collversion <> pg_collation_actual_version(oid) END)
    FROM pg_collation WHERE oid IN (SELECT unnest(indcollation::oid[]) FROM pg_index)
"""
_OUTDATED_DEFAULT = """(
    SELECT datcollversion <> pg_database_collation_actual_version(d.oid)
    FROM pg_database d WHERE datname = current_database()
)"""
_KNOWS_ITS_DEFAULT = 15_0000  # the first server version to record that collation's version


@contextmanager
def connect(url: str) -> Iterator[Connection]:
    """Statements take $1, $2, so that a % in a name needs no care and values stay out of them."""
    try:
        db = psycopg.connect(
            url,
            autocommit=True,
            cursor_factory=psycopg.RawCursor,
            prepare_threshold=None,
            client_encoding="utf8",
            connect_timeout=CONNECT_WAIT_SECONDS,
            fallback_application_name="memwarden",
        )
    except psycopg.ProgrammingError:
        raise StoreError("the URL has a part that PostgreSQL does not understand") from None
    except psycopg.OperationalError:
        raise StoreError(
            "the server cannot be reached, refused the login, or has no such database"
        ) from None
    with closing(db):
        # With row_security off, a read that a policy would filter fails instead.
        db.execute(
            f"SET lock_timeout = {round(LOCK_WAIT_SECONDS * 1000)}; SET row_security = off;"
            " SET cursor_tuple_fraction = 1; SET standard_conforming_strings = on;"
            # The planner takes each deleted id for a live row, and would plan for a large job.
            " SET jit = off; SET max_parallel_workers_per_gather = 0;"
            # Values are read as text, which must say the same under any role's defaults.
            " SET DateStyle = ISO; SET IntervalStyle = postgres; SET TimeZone = UTC;"
            " SET extra_float_digits = 3; SET bytea_output = hex; SET lc_monetary = 'C';"
            " SET array_nulls = on; SET xmloption = content;"
            # A crash must not undo a delete that a receipt vouches for.
            " SELECT set_config('synchronous_commit', 'local', false)"
            " WHERE current_setting('synchronous_commit') = 'off'"
        )
        if indexes_may_be_out_of_order(db):
            db.execute(
                "SET enable_indexscan = off; SET enable_indexonlyscan = off;"
                " SET enable_bitmapscan = off; SET enable_partition_pruning = off;"
                " SET enable_seqscan = on"
            )
        yield db


def indexes_may_be_out_of_order(db: Connection) -> bool:
    """After an upgrade of the system's locales, an index on text can miss live rows."""
    default = _OUTDATED_DEFAULT if db.info.server_version >= _KNOWS_ITS_DEFAULT else "false"
    return bool(value(db, _OUTDATED_COLLATION.format(default=default)))


def value(db: Connection, query: str, *parameters: Any) -> Any:
    return db.execute(query, parameters).fetchall()[0][0]


def values(db: Connection, query: str, *parameters: Any) -> list[Any]:
    return [first for first, *_ in db.execute(query, parameters)]


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def explain(error: psycopg.Error) -> str:
    code = error.sqlstate or ("08" if isinstance(error, psycopg.OperationalError) else "")
    if code in ("23001", "23503") and error.diag.table_name:
        return f"rows of table {error.diag.table_name} refer to the records; see `references`"
    unknown = f"PostgreSQL failed with {type(error).__name__}"
    return _FAILURES.get(code) or _FAILURES.get(code[:2], unknown)
