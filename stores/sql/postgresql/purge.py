"""Removes what deleted rows leave in tables, TOAST, indexes and planner statistics.

PostgreSQL does all the rewriting, under its own locks, so no write of the application is lost.
"""

import psycopg

from stores.contract import PurgePending
from stores.sql.postgresql import horizon
from stores.sql.postgresql.catalog import Relation, oids
from stores.sql.postgresql.connection import Connection, run_alone, transaction, value

RETRY_SECONDS = 300.0
STATISTICS = ("pg_catalog.pg_statistic", "pg_catalog.pg_statistic_ext_data")

_FORGET_STATISTICS = (
    """DELETE FROM pg_catalog.pg_statistic WHERE starelid = ANY($1::oid[])
    OR starelid IN (SELECT indexrelid FROM pg_index WHERE indrelid = ANY($1::oid[]))""",
    """DELETE FROM pg_catalog.pg_statistic_ext_data
    WHERE stxoid IN (SELECT oid FROM pg_statistic_ext WHERE stxrelid = ANY($1::oid[]))""",
)


def purge(db: Connection, relations: list[Relation]) -> list[str]:
    """Returns what was out of reach."""
    try:
        # First, because the statistics that it replaces become deleted rows themselves.
        unreached = _replace_statistics(db, relations)
        if holders := horizon.holders(db, of_catalogs=may_rewrite(db, STATISTICS[0])):
            reason = f"deleted rows are kept alive by {' and '.join(holders)}"
            raise PurgePending(reason, seconds=RETRY_SECONDS)
        for each in relations:
            if each.kind == "f":
                unreached.append(f"the server behind the foreign table {each.name}")
            elif each.kind == "r" and not _rewrite(db, each.name):
                unreached.append(f"table {each.name} and its indexes, which the role does not own")
        if not all(_rewrite(db, name) for name in STATISTICS):
            unreached.append("old planner statistics, as the role does not own the database")
    except (psycopg.errors.LockNotAvailable, psycopg.errors.DeadlockDetected):
        reason = "another program holds a lock that the rewrite needs"
        raise PurgePending(reason, seconds=RETRY_SECONDS) from None
    return [*unreached, "the write-ahead log, and any archive, backup or replica made from it"]


def is_superuser(db: Connection) -> bool:
    """Asks the catalog, as the setting `is_superuser` goes stale when the role is altered."""
    return bool(value(db, "SELECT rolsuper FROM pg_roles WHERE rolname = current_user"))


def may_rewrite(db: Connection, table: str) -> bool:
    granted = db.info.server_version >= 170000 and "has_table_privilege(c.oid, 'MAINTAIN')"
    query = f"""
        SELECT pg_has_role(relowner, 'USAGE') OR pg_has_role(datdba, 'USAGE') OR {granted}
        FROM pg_class c, pg_database WHERE c.oid = $1::regclass AND datname = current_database()
    """
    return bool(value(db, query, table))


def _replace_statistics(db: Connection, relations: list[Relation]) -> list[str]:
    """ANALYZE keeps the old statistics of whatever it finds empty or is told to skip."""
    names = ", ".join(e.name for e in relations if e.kind != "f" and not e.comes_with_parent)
    # In one transaction, so that the planner is never without statistics.
    with transaction(db), db.rewriting():
        db.execute("SET LOCAL statement_timeout = 0")
        if not is_superuser(db):
            db.execute(f"ANALYZE {names}")
            return ["planner statistics that only a superuser can drop, such as an empty table's"]
        db.execute(f"LOCK TABLE {names} IN SHARE UPDATE EXCLUSIVE MODE")
        for statement in _FORGET_STATISTICS:
            db.execute(statement, [oids(relations)])
        db.execute(f"ANALYZE {names}")
    return []


def _rewrite(db: Connection, table: str) -> bool:
    """VACUUM skips with a mere warning what the role may not touch. A new file shows it did not."""
    file = "SELECT pg_relation_filenode($1::regclass)"
    before = value(db, file, table)
    only = "ONLY" if db.info.server_version >= 180000 else ""  # from then on it takes in heirs
    run_alone(db, f"VACUUM FULL {only} {table}")
    return bool(value(db, file, table) != before)
