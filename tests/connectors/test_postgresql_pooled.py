"""Behind a pooler, each transaction may get another server connection, which others use next."""

import subprocess
import sys
import threading

import psycopg
import pytest

from stores.contract import Person, PurgePending, StoreError
from stores.sql.postgresql import connection
from stores.sql.settings import SqlSettings
from tests.connectors.conformance import summary
from tests.support import pgbouncer
from tests.support.attached_postgresql import PostgresTable, primary
from tests.support.postgresql import new_database
from tests.support.processes import ROOT, eventually
from tests.support.stores import as_contents, notes_of
from tests.support.world import TENANT

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("pooled-postgresql")]

NOTES = notes_of("alice", "bob")
HIS = NOTES[1::2]
ALICE = Person(TENANT, ("alice",))
HIDE_HER = """ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
    CREATE POLICY p ON notes USING (user_id <> 'alice')"""
VACUUM_WAITS = """SELECT 1 FROM pg_stat_activity
    WHERE query ^@ 'VACUUM' AND wait_event_type = 'Lock' AND datname = current_database()"""


@pytest.fixture(scope="module")
def server():
    with primary() as url:
        yield url


@pytest.fixture
def store(server):
    return PostgresTable(new_database(server)).fill(NOTES)


def connector_of(store, pool):
    return SqlSettings(**store.config(url=pool.url)).connector(None)


@pytest.mark.parametrize("size", [1, 3])
def test_an_erasure_and_its_purge_leave_every_setting_as_it_was(store, erase, size):
    own = "SET statement_timeout = 60000; SET synchronous_commit = off"
    with pgbouncer.before(store.url, size, own) as pool:
        settings, servers = pool.settings(), pool.on_each("SELECT pg_backend_pid()")
        assert summary(erase(store.config(url=pool.url), "alice")) == ("deleted", 3, 0)
        assert pool.settings() == settings
        assert sorted(pool.on_each("SELECT pg_backend_pid()")) == sorted(servers)
    assert (store.contents(), store.traces(NOTES)) == (as_contents(HIS), HIS)


def test_row_security_is_noticed_and_still_serves_the_application(store, erase):
    with pgbouncer.before(store.role(f"GRANT ALL ON notes TO ROLE_; {HIDE_HER}")) as pool:
        verdict = erase(store.config(url=pool.url), "alice")
        assert (verdict["state"], "row security" in verdict["detail"]) == ("unchecked", True)
        assert pool.on_each("SELECT count(*) FROM notes") == [[(3,)]] * pgbouncer.SIZE


def test_a_policy_that_arrives_during_a_session_filters_no_read(store):
    url = store.role("GRANT ALL ON notes TO ROLE_")
    with pgbouncer.before(url) as pool, (connector := connector_of(store, pool)).session():
        store.run(HIDE_HER)
        for _ in range(pgbouncer.SIZE):
            with pytest.raises(StoreError, match="row security"):
                connector.verify(ALICE, ["1"])


def test_the_settings_hold_on_every_server_connection(store):
    store.run(
        """CREATE COLLATION own (provider = icu, locale = 'und');
        CREATE INDEX ON notes(text COLLATE own);
        UPDATE pg_collation SET collversion = '1' WHERE collname = 'own'"""
    )
    names = ("row_security", "synchronous_commit", "lock_timeout", "enable_indexscan")
    shown = ", ".join(f"current_setting('{name}')" for name in names)
    query = f"SELECT pg_backend_pid(), make_date(2020, 1, 2)::text, {shown}"
    url = store.role(
        "ALTER ROLE ROLE_ SET DateStyle = German; ALTER ROLE ROLE_ SET synchronous_commit = off"
    )
    with pgbouncer.before(url) as pool:
        settings = pool.settings()
        with connection.connect(pool.url) as db:
            rows = [db.execute(query).fetchone() for _ in range(pgbouncer.SIZE)]
        assert pool.settings() == settings
    assert len({row[0] for row in rows}) == pgbouncer.SIZE
    assert {row[1:] for row in rows} == {("2020-01-02", "off", "local", "5s", "off")}


def test_a_rewrite_gives_up_on_a_lock_and_leaves_no_setting(store, monkeypatch):
    monkeypatch.setattr(connection, "LOCK_WAIT_SECONDS", 1.0)
    # A rewrite that kept this limit would be cancelled first, with another error.
    with pgbouncer.before(store.url, on_connect="SET statement_timeout = 700") as pool:
        settings = pool.settings()
        with store.open() as reader:
            reader.execute("SET idle_in_transaction_session_timeout = '20s'")
            reader.execute("LOCK notes IN ACCESS SHARE MODE")
            with pytest.raises(PurgePending, match="lock"):
                connector_of(store, pool).purge()
        assert pool.settings() == settings


def test_no_other_client_gets_the_connection_of_a_rewrite(store):
    seen, done = set(), threading.Event()

    def application():
        with psycopg.connect(pool.url, autocommit=True, prepare_threshold=None) as db:
            while not done.is_set():
                seen.add(db.execute("SHOW lock_timeout").fetchone())

    with pgbouncer.before(store.url, size=1) as pool:
        (client := threading.Thread(target=application)).start()
        try:
            eventually(lambda: seen)
            for _ in range(3):
                connector_of(store, pool).purge()
        finally:
            done.set()
            client.join()
    assert seen == {("0",)}


def test_a_kill_during_a_rewrite_leaves_no_setting(store):
    with pgbouncer.before(store.url, size=1) as pool, store.open() as reader:
        settings = pool.settings()
        reader.execute("LOCK notes IN ACCESS SHARE MODE")
        script = f"""from stores.sql.settings import SqlSettings
SqlSettings(**{store.config(url=pool.url)!r}).connector(None).purge()"""
        with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT) as purging:
            eventually(lambda: store.run(VACUUM_WAITS))
            purging.kill()
        assert pool.settings() == settings
        eventually(lambda: not store.run(VACUUM_WAITS), seconds=20)


def test_a_role_that_is_no_longer_a_superuser_is_not_taken_for_one(store):
    url = store.role("ALTER ROLE ROLE_ SUPERUSER; ALTER TABLE notes OWNER TO ROLE_")
    with pgbouncer.before(url) as pool:
        [[(role,)], *_] = pool.on_each("SELECT current_user")
        store.run(f"ALTER ROLE {role} NOSUPERUSER")
        assert "only a superuser" in "; ".join(connector_of(store, pool).purge())
