"""PostgreSQL's row-level security, as a second wall between tenants.

Each transaction names its tenant, or every tenant, in a setting (see `db.confine`). One that names
nothing gets an error, because an empty answer could pass for an erasure or a backup.
"""

from collections.abc import Collection

from sqlalchemy import Connection, inspect, text

from control.base.db import EVERY_TENANT, TENANT_SETTING

_POLICY = "memwarden_tenant"
_SCOPE = "(SELECT memwarden_tenant())"  # as a subquery, it is worked out once for each statement
_FUNCTION = f"""
CREATE OR REPLACE FUNCTION memwarden_tenant() RETURNS text STABLE PARALLEL SAFE AS $$
BEGIN
    IF coalesce(current_setting('{TENANT_SETTING}', true), '') = '' THEN
        RAISE 'set {TENANT_SETTING} to a tenant, or to {EVERY_TENANT} for all'
            USING ERRCODE = 'insufficient_privilege';
    END IF;
    RETURN current_setting('{TENANT_SETTING}');
END $$ LANGUAGE plpgsql
"""
_WALLED = text("""
SELECT relname FROM pg_class JOIN pg_policy ON polrelid = pg_class.oid
WHERE polname = :policy AND relrowsecurity AND relforcerowsecurity
    AND pg_table_is_visible(pg_class.oid)
""").bindparams(policy=_POLICY)


def put_up(connection: Connection, ours: Collection[str]) -> None:
    """Tables that have their wall are left alone, since changing one locks it."""
    open_tables = set(ours) - set(connection.scalars(_WALLED))
    rules = {table: rule for table in sorted(open_tables) if (rule := _rule(connection, table))}
    if rules:
        connection.exec_driver_sql(_FUNCTION)
    for table, rule in rules.items():
        allowed = f"CASE WHEN {_SCOPE} = '{EVERY_TENANT}' THEN true ELSE {rule} END"
        for statement in (
            f'ALTER TABLE "{table}" ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY',
            f'DROP POLICY IF EXISTS {_POLICY} ON "{table}"',
            f'CREATE POLICY {_POLICY} ON "{table}" USING ({allowed})',
        ):
            connection.exec_driver_sql(statement)


def _rule(connection: Connection, table: str) -> str | None:
    """A row without a tenant of its own is seen if the rows that it must refer to are."""
    schema = inspect(connection)
    required = {each["name"]: not each["nullable"] for each in schema.get_columns(table)}
    if "tenant_id" in required:
        return f"tenant_id = {_SCOPE}"
    parents = []
    for key in schema.get_foreign_keys(table):
        pairs = list(zip(key["constrained_columns"], key["referred_columns"], strict=True))
        if key["referred_table"] != table and all(required[own] for own, _ in pairs):
            match = " AND ".join(f'parent."{its}" = "{table}"."{own}"' for own, its in pairs)
            parents.append(f'(SELECT true FROM "{key["referred_table"]}" parent WHERE {match})')
    return " AND ".join(parents) or None
