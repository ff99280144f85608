"""Says what an erasure from PostgreSQL would meet. Nothing is changed."""

from stores.contract import Check
from stores.sql.postgresql import catalog, horizon, purge
from stores.sql.postgresql.catalog import Relation
from stores.sql.postgresql.connection import Connection, indexes_may_be_out_of_order, value, values

_REPLICAS = """
    SELECT format('the replication slot %I', slot_name) FROM pg_replication_slots
    UNION SELECT 'a streaming replica' FROM pg_stat_replication
    UNION SELECT 'an archive' WHERE current_setting('archive_mode') <> 'off'
    ORDER BY 1
"""
_LOCKED = """
    SELECT DISTINCT relation::regclass::text FROM pg_locks JOIN pg_database d ON d.oid = database
    WHERE datname = current_database() AND relation = ANY($1::oid[])
    AND pid IS DISTINCT FROM pg_backend_pid() ORDER BY 1
"""


def checks(db: Connection, trees: list[list[Relation]], *, purges: bool) -> list[Check]:
    relations = [each for tree in trees for each in tree]
    locked = [f"table {name}" for name in values(db, _LOCKED, catalog.oids(relations))]
    waits = locked + horizon.holders(db, of_catalogs=False, patient=False)
    return [
        _may_delete(db, trees),
        _may_purge(db, relations, purges=purges),
        _warn("replicas", values(db, _REPLICAS), "The write-ahead log is copied to"),
        _warn("locks", waits, "A purge would now wait for"),
        _warn("copies", catalog.dependants(db, relations), "Copies may be in"),
        _trusts_indexes(db),
    ]


def _trusts_indexes(db: Connection) -> Check:
    if indexes_may_be_out_of_order(db):
        detail = (
            "A collation has changed since an index was built, so whole tables are read instead. "
            "REINDEX the database, then refresh the collation's version."
        )
        return Check("indexes", "warning", detail)
    return Check("indexes", "ok", "No collation has changed under an index.")


def _may_delete(db: Connection, trees: list[list[Relation]]) -> Check:
    if value(db, "SHOW transaction_read_only") == "on":
        return Check("delete", "failed", "The role or the database is read-only.")
    for table, *_ in trees:
        if not value(db, "SELECT has_table_privilege($1::oid, 'DELETE')", table.oid):
            return Check("delete", "failed", f"The role may not delete from {table.name}.")
    declared = {each.name for tree in trees[1:] for each in tree}
    keys = (key for tree in trees for key in catalog.foreign_keys(db, tree))
    in_the_way = {key.child for key in keys if key.cascades or key.forbids}
    if names := ", ".join(sorted(in_the_way - declared)):
        detail = f"A delete is refused if rows of {names} refer to the records. See `references`."
        return Check("delete", "warning", detail)
    return Check("delete", "ok", "The role may delete.")


def _may_purge(db: Connection, relations: list[Relation], *, purges: bool) -> Check:
    if not purges:
        return Check("purge", "warning", "Without purge = true, deleted rows stay in the files.")
    for each in relations:
        if not purge.may_rewrite(db, each.name):
            return Check("purge", "failed", f"The role does not own {each.name}.")
    if not purge.is_superuser(db):
        return Check("purge", "warning", "Only a superuser can clear all planner statistics.")
    return Check("purge", "ok", "The role may rewrite the tables and the planner statistics.")


def _warn(name: str, found: list[str], lead: str) -> Check:
    if found:
        return Check(name, "warning", f"{lead} {'; '.join(found)}.")
    return Check(name, "ok", "None found.")
