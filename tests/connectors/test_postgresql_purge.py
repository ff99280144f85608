"""The conformance suite and the purge, on a server of their own whose files they read."""

import random
import threading
from itertools import count

import psycopg
import pytest

from stores.contract import Person, PurgePending
from stores.sql.postgresql import connection, horizon, purge
from stores.sql.settings import SqlSettings
from tests.connectors.conformance import StoreOfRows, summary
from tests.support.attached_postgresql import PostgresJson, PostgresTable, primary, replica_of
from tests.support.postgresql import new_database
from tests.support.processes import eventually
from tests.support.stores import as_contents, notes_of
from tests.support.world import TENANT

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("attached-postgresql")]

NOTES = notes_of("alice", "bob", each=20)
HERS, HIS = NOTES[::2], NOTES[1::2]


@pytest.fixture(scope="module")
def server():
    with primary() as url:
        yield url


@pytest.fixture
def new(server):
    """Makes databases whose files have never held a note."""
    made = []
    yield lambda: made.append(new_database(server)) or made[-1]
    with psycopg.connect(server, autocommit=True) as db:
        for url in made:
            db.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")


@pytest.fixture
def store(new):
    return PostgresTable(new()).fill(NOTES)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(connection, "LOCK_WAIT_SECONDS", 0.5)
    monkeypatch.setattr(horizon, "WAIT_SECONDS", 0.2)
    monkeypatch.setattr(purge, "RETRY_SECONDS", 0.1)


def without_her(store, **more):
    connector = SqlSettings(**store.config(**more)).connector(None)
    with connector.session():
        connector.delete(Person(TENANT, ("alice",)))
    return connector


class TestConformance(StoreOfRows):
    @pytest.fixture(params=[PostgresTable, PostgresJson])
    def store(self, request, new):
        return request.param(new())


def test_no_file_of_the_database_keeps_her_bytes(new, erase):
    store = PostgresTable(new())
    store.run(
        f"""{store.schema}; ALTER TABLE notes ADD long text, ADD meta jsonb;
        CREATE INDEX ON notes(upper(text));
        CREATE STATISTICS pairs (mcv) ON user_id, text FROM notes;
        CREATE STATISTICS reversed ON (reverse(text)) FROM notes"""
    )
    store.add(NOTES)
    long = random.Random(1).randbytes(20_000).hex()
    store.run("UPDATE notes SET long = %s WHERE id = 1", [long])
    store.run("ANALYZE")

    def found():
        # Statistics are compressed, so the files alone would not show them.
        views = ("pg_stats", "pg_stats_ext", "pg_stats_ext_exprs")
        files, shown = store.decoded(), {v: str(store.run(f"TABLE {v}")) for v in views}
        words = [note.trace.decode() for note in HERS]
        words += [w.upper() for w in words] + [w[::-1] for w in words]
        places = {view for view, text in shown.items() if any(word in text for word in words)}
        needles = {"toast": [long[9000:9040]], "name": ["alice"], "words": words}
        return places | {k for k, some in needles.items() if any(w.encode() in files for w in some)}

    store.delete_natively(HERS)
    assert len(found()) == 6
    verdict = erase(store.config(), "alice")
    assert (verdict["state"], "write-ahead log" in verdict["detail"]) == ("deleted", True)
    assert (found(), store.traces(NOTES)) == (set(), HIS)
    nearest = "SELECT id FROM notes ORDER BY v <-> %s::float4[]::vector LIMIT 1"
    assert store.run(nearest, [HIS[0].vector]) == [(HIS[0].number,)]
    assert store.run("SELECT 1 FROM pg_stats WHERE tablename = 'notes'")


def test_the_statistics_of_a_table_that_is_left_empty_are_dropped(new, erase):
    store = PostgresTable(new()).fill(HERS[:3])
    store.run("CREATE STATISTICS s ON user_id, text FROM notes; ANALYZE notes")
    assert summary(erase(store.config(), "alice")) == ("deleted", 3, 0)
    assert store.traces(HERS) == []
    assert store.run("TABLE pg_statistic_ext_data") == []


def test_heirs_are_erased_from_and_purged(store, erase):
    store.run(
        """CREATE TABLE old(extra int) INHERITS (notes); CREATE TABLE older() INHERITS (old);
        WITH moved AS (DELETE FROM notes WHERE id > 9 RETURNING *) INSERT INTO older TABLE moved;
        ANALYZE"""
    )
    assert summary(erase(store.config(), "alice")) == ("deleted", 20, 0)
    assert (store.contents(), store.traces(NOTES)) == (as_contents(HIS), HIS)


@pytest.mark.parametrize(
    ("hold", "release", "cause"),
    [
        ("BEGIN; TABLE notes", "COMMIT", "lock"),
        ("BEGIN; LOCK notes IN SHARE UPDATE EXCLUSIVE MODE NOWAIT", "COMMIT", "lock"),
        ("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1", "COMMIT", "older transaction"),
        ("BEGIN; CREATE TABLE t(); PREPARE TRANSACTION 'p'", "COMMIT PREPARED 'p'", "prepared"),
        (
            "SELECT pg_create_logical_replication_slot('feed', 'pgoutput')",
            "SELECT pg_drop_replication_slot('feed')",
            "replication slot feed",
        ),
    ],
    ids=["reader", "maintenance", "snapshot", "prepared", "slot"],
)
def test_a_purge_waits_for_whatever_keeps_her_rows_alive(store, impatient, hold, release, cause):
    with store.open(autocommit=True) as application:
        application.execute(hold)
        try:
            connector = without_her(store)
            with pytest.raises(PurgePending, match=cause):
                connector.purge()
        finally:
            application.execute(release)
    assert store.traces(NOTES) == NOTES
    connector.purge()
    assert store.traces(NOTES) == HIS


def test_a_writer_in_another_database_keeps_her_rows_alive_too(new, store, impatient):
    with PostgresTable(new()).open() as elsewhere:
        elsewhere.execute("CREATE TABLE t()")
        connector = without_her(store)
        store.run("VACUUM FULL notes")
        assert all(note.trace in store.decoded() for note in HERS[:2])
        with pytest.raises(PurgePending, match="older transaction"):
            connector.purge()


def test_no_write_is_lost_during_a_purge(store):
    connector, written, done = without_her(store), [], threading.Event()

    def write():
        for number in count(1000):
            store.add(note := notes_of("carol", each=1, start=number))
            written.extend(note)
            if done.is_set():
                return

    writer = threading.Thread(target=write)
    writer.start()
    try:
        while len(written) < 50 and writer.is_alive():
            connector.purge()
        assert writer.is_alive()
    finally:
        done.set()
        writer.join()
    assert store.contents() == as_contents(HIS + written)
    assert store.traces(HERS) == []


def test_what_vacuum_skips_for_a_role_is_named(store):
    url = store.role("GRANT SELECT, DELETE ON notes TO ROLE_")
    unreached = "; ".join(without_her(store, url=url).purge())
    assert "table notes and its indexes" in unreached
    assert "old planner statistics" in unreached
    assert store.traces(HERS) == HERS


def test_the_databases_owner_can_purge(store):
    name = store.url.rpartition("/")[2]
    url = store.role(f"ALTER TABLE notes OWNER TO ROLE_; ALTER DATABASE {name} OWNER TO ROLE_")
    assert "does not own" not in "; ".join(without_her(store, url=url).purge())
    assert store.traces(NOTES) == HIS


def test_a_replica_is_unchecked_and_its_snapshot_delays_a_purge(erase, monkeypatch):
    monkeypatch.setattr(horizon, "REPLICA_WAIT_SECONDS", 0.2)
    with primary() as server:
        store = PostgresTable(f"{server}/postgres").fill(NOTES)
        store.run("ALTER SYSTEM SET hot_standby_feedback = on")
        store.run("ALTER SYSTEM SET wal_receiver_status_interval = 1")
        with replica_of(server) as replica:
            url = store.url.replace(server, replica)
            verdict = erase(store.config(url=url), "alice")
            assert (verdict["state"], "read replica" in verdict["detail"]) == ("unchecked", True)
            with psycopg.connect(url) as reader:
                reader.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; TABLE notes")
                eventually(
                    lambda: store.run("SELECT max(backend_xmin::text) FROM pg_stat_replication")[0][
                        0
                    ]
                )
                with pytest.raises(PurgePending, match="replica's snapshot"):
                    without_her(store).purge()


def test_a_subscriber_is_unchecked_and_a_publisher_names_it(new, store, erase):
    copy = PostgresTable(new()).fill([])
    store.run("CREATE PUBLICATION feed FOR TABLE notes")
    options = "create_slot = false, slot_name = NONE, enabled = false"
    copy.run(f"CREATE SUBSCRIPTION s CONNECTION '{store.url}' PUBLICATION feed WITH ({options})")
    verdict = erase(copy.config(), "alice")
    copy.run("DROP SUBSCRIPTION s")
    assert (verdict["state"], "publisher" in verdict["detail"]) == ("unchecked", True)
    assert "publication feed" in erase(store.config(), "alice")["detail"]
