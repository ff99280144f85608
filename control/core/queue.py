"""Procrastinate's tables, in a schema of their own in the PostgreSQL data database.

They only wake work that other rows describe. So no backup holds them, and they need no migrations:
another version's are dropped, and the workers queue again what is unfinished.
"""

from importlib.metadata import version
from typing import Literal

from sqlalchemy import Connection, text

Task = Literal["erasure", "scan", "audit"]  # stored, with the argument {"id": ...}
SCHEMA = "memwarden_jobs"

_MADE_BY = text(f"SELECT obj_description(to_regnamespace('{SCHEMA}'), 'pg_namespace')")
_WAKE = text(f"SELECT {SCHEMA}.wake(:task, :id)")
_QUEUED = text(f"SELECT args ->> 'id' FROM {SCHEMA}.procrastinate_jobs WHERE status = 'todo'")
# Procrastinate's functions and triggers find its tables by the search path.
_WAKE_FUNCTION = f"""
CREATE FUNCTION wake(task text, id text) RETURNS bigint[] LANGUAGE sql
SET search_path = {SCHEMA} AS $$
    SELECT procrastinate_defer_jobs_v1(ARRAY[
        ROW('default', task, 0, NULL, NULL, jsonb_build_object('id', id), NULL)
    ]::procrastinate_job_to_defer_v1[])
$$"""


def install(connection: Connection) -> None:
    """The caller holds the migrations' lock."""
    made_by = f"procrastinate {version('procrastinate')}"
    if connection.scalar(_MADE_BY) == made_by:
        return
    from procrastinate.schema import SchemaManager

    for statement in (
        f"DROP SCHEMA IF EXISTS {SCHEMA} CASCADE",
        f"CREATE SCHEMA {SCHEMA}",
        f"COMMENT ON SCHEMA {SCHEMA} IS '{made_by}'",
        f"SET LOCAL search_path = {SCHEMA}",
        SchemaManager.get_schema(),
        _WAKE_FUNCTION,
        "SET LOCAL search_path TO DEFAULT",
    ):
        connection.exec_driver_sql(statement, execution_options={"no_parameters": True})


def wake(connection: Connection, task: Task, job_id: str) -> None:
    """Call it in the transaction that causes the work. On SQLite, the workers look for it."""
    if connection.dialect.name == "postgresql":
        connection.execute(_WAKE, {"task": task, "id": job_id})


def queued(connection: Connection) -> set[str]:
    return set(connection.scalars(_QUEUED))
