"""Ways to look at, and to disturb, the processes that share a PostgreSQL database."""

from contextlib import contextmanager

import psycopg

from control.base import locks
from control.core.queue import SCHEMA

_HOLDERS = """SELECT pid FROM pg_locks JOIN pg_database ON oid = database
WHERE datname = current_database() AND locktype = 'advisory' AND granted
    AND (classid::bigint << 32) | objid::bigint = %s"""


def sql(url, statement, *values):
    with psycopg.connect(url, autocommit=True, options="-c memwarden.tenant=*") as connection:
        cursor = connection.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else None


def queued(url):
    query = f"SELECT task_name, args, status::text FROM {SCHEMA}.procrastinate_jobs ORDER BY id"
    return sql(url, query)


def cut_off(url, lock):
    """Ends the connection that holds a lock, as a failover would."""
    query = f"SELECT pg_terminate_backend(pid, 60000) FROM ({_HOLDERS}) holders"
    assert sql(url, query, locks.key_of(lock)) == [(True,)]


def cut_off_all(url):
    others = "datname = current_database() AND usename = user AND pid <> pg_backend_pid()"
    assert sql(url, f"SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE {others}")


@contextmanager
def closed(server, url):
    """One database of the server has no connection, and takes none."""
    admin, name = f"{server}/postgres", url.rpartition("/")[2]
    sql(admin, f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    sql(
        admin,
        "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = %s",
        name,
    )
    try:
        yield
    finally:
        sql(admin, f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
