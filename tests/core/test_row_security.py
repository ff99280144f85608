"""On PostgreSQL, a query that forgets its tenant still sees no other."""

import psycopg
import pytest
from sqlalchemy.exc import ProgrammingError

from control.base.errors import SetupError
from control.core.migrations.chains import table_names
from control.core.migrations.upgrade import upgrade
from control.core.settings.config import load_config
from control.core.transaction import SYSTEM
from tests.support import postgresql
from tests.support.world import TENANT, open_world, refused, write_config

OTHER = "other"


@pytest.fixture(scope="module")
def world(tmp_path_factory, postgresql_server):
    urls = ("database_url", "key_store_url")
    databases = {url: postgresql.new_own_database(postgresql_server) for url in urls}
    with open_world(tmp_path_factory.mktemp("walled"), **databases) as world:
        for agent in (world.agent, world.add_tenant(OTHER)):
            agent.write("summary", subject=None, kind="agent", parents=[agent.write()["id"]])
        yield world


def tenants_in(db, table):
    return set(db.exec_driver_sql(f"SELECT tenant_id FROM {table}").scalars())


def test_a_query_that_forgets_its_tenant_sees_no_other(world):
    warden = world.warden
    for transaction in (warden.read(TENANT), warden.write(TENANT, SYSTEM)):
        with transaction as tx, tx.keys.store.database.read() as keys:
            for table in ("revisions", "tokens", "audit_events"):
                assert tenants_in(tx.db, table) == {TENANT}
            assert tenants_in(keys, "data_keys") == tenants_in(keys, "tenant_keys") == {TENANT}
            assert tx.db.exec_driver_sql("SELECT count(*) FROM lineage").scalar() == 1
    assert world.count("lineage") == 2
    with warden.data.write() as db:
        with warden.within(db, OTHER, SYSTEM):
            assert tenants_in(db, "revisions") == {OTHER}
        assert tenants_in(db, "revisions") == {TENANT, OTHER}


def test_nor_can_it_change_another_tenants_rows(world):
    with world.warden.write(TENANT, SYSTEM) as tx:
        assert tx.db.exec_driver_sql("UPDATE memories SET uses = 0").rowcount == 2
    with (
        pytest.raises(ProgrammingError, match="row-level security"),
        world.warden.write(TENANT, SYSTEM) as tx,
    ):
        tx.db.exec_driver_sql(f"UPDATE memories SET tenant_id = '{OTHER}'")


def test_a_connection_that_names_no_tenant_gets_an_error_and_not_an_empty_answer(world):
    with (
        psycopg.connect(world.warden.config.settings.database_url) as fresh,
        pytest.raises(psycopg.errors.InsufficientPrivilege),
    ):
        fresh.execute("SELECT count(*) FROM revisions")
    with (
        world.warden.data.engine.connect() as pooled,
        pytest.raises(ProgrammingError, match=r"memwarden\.tenant"),
    ):
        pooled.exec_driver_sql("SELECT count(*) FROM revisions")


def test_every_table_with_a_tenant_is_walled_and_a_start_mends_the_wall(world):
    query = """SELECT relname FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
        WHERE attname = 'tenant_id' AND relkind = 'r'
        AND NOT (relforcerowsecurity AND row_security_active(pg_class.oid))"""
    warden = world.warden
    for chain, database in (("data", warden.data), ("keys", warden.key_store.database)):
        with database.write() as db:
            assert db.exec_driver_sql(query).all() == []
            for table in table_names(chain):
                db.exec_driver_sql(f"ALTER TABLE {table} NO FORCE ROW LEVEL SECURITY")
            db.exec_driver_sql("CREATE TABLE invoices (tenant_id text)")
            assert len(db.exec_driver_sql(query).all()) > 3
        upgrade(database, chain)
        with database.read() as db:
            assert db.exec_driver_sql(query).all() == [("invoices",)]


def test_no_tenant_can_take_the_name_that_stands_for_all(embedded, tmp_path):
    with refused(422, "invalid_request"):
        embedded.admin.create_tenant("*")
    store = {"kind": "files", "path": ".", "layout": "{tenant}/{subject}/", "tenants": ["*"]}
    with pytest.raises(SetupError, match="no wildcard"):
        load_config(write_config(tmp_path, {"notes": store}))
