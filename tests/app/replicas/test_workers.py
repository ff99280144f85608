"""A server's workers and readiness, in this process."""

import threading

import pytest

from control.app.workers import listening
from control.app.workers.working import working
from control.core import queue
from control.core.transaction import SYSTEM
from tests.support.processes import eventually
from tests.support.replicas import closed, queued, sql
from tests.support.stores import SqliteTable, notes_of
from tests.support.world import TENANT, open_world, refused


@pytest.fixture
def replica(tmp_path, urls):
    table = SqliteTable(tmp_path).fill(notes_of("alice", "bob"))
    with open_world(tmp_path, {"notes": table.config()}, **urls) as world:
        yield world


def status_of(world, erasure):
    return world.admin.erasure(TENANT, erasure["id"])["status"]


@pytest.mark.slow
def test_a_job_is_queued_with_its_cause_and_holds_only_an_id(replica, urls):
    admin, url = replica.admin, urls["database_url"]

    def wake_and_fail():
        with replica.warden.write(TENANT, SYSTEM) as tx:
            queue.wake(tx.db, "erasure", "rolled-back")
            raise KeyError

    with pytest.raises(KeyError):
        wake_and_fail()
    ordered = {
        "erasure": admin.start_erasure(TENANT, "alice", aliases=["alice@example.org"]),
        "scan": admin.start_scan(TENANT, "notes"),
        "audit": admin.start_audit(TENANT, checks=["keys"]),
    }
    assert queued(url) == [(task, {"id": each["id"]}, "todo") for task, each in ordered.items()]
    with working(replica.warden, threading.Event()):
        eventually(lambda: status_of(replica, ordered["erasure"]) == "complete")
        eventually(lambda: admin.audit_run(TENANT, ordered["audit"]["id"])["finished_at"])
        eventually(lambda: admin.scan(TENANT, "notes", ordered["scan"]["id"])["finished_at"])
        eventually(lambda: not queued(url))


@pytest.mark.slow
def test_a_dead_workers_job_leaves_the_queue(replica, urls):
    url, erasure = urls["database_url"], replica.admin.start_erasure(TENANT, "alice")
    silent_since = f"now() - interval '{listening.STALLED_SECONDS + 1} seconds'"
    sql(
        url,
        f"""SET search_path = {queue.SCHEMA};
        WITH dead AS (
            INSERT INTO procrastinate_workers (last_heartbeat) VALUES ({silent_since}) RETURNING id
        ) UPDATE procrastinate_jobs SET status = 'doing', worker_id = (SELECT id FROM dead)""",
    )
    with working(replica.warden, threading.Event()):
        eventually(lambda: status_of(replica, erasure) == "complete" and not queued(url))


@pytest.mark.slow
def test_a_replica_is_unready_while_a_database_is_away_and_then_works_again(
    replica, urls, postgresql_server
):
    def readiness():
        return replica.http(None).get("/readyz").status_code

    with working(replica.warden, threading.Event()):
        for url in urls.values():
            eventually(lambda: readiness() == 200)
            with closed(postgresql_server, url):
                assert [readiness(), readiness()] == [503, 503]
                assert replica.http(None).get("/healthz").status_code == 200
        eventually(lambda: readiness() == 200)
        erasure = replica.admin.start_erasure(TENANT, "alice")
        eventually(lambda: status_of(replica, erasure) == "complete")


@pytest.mark.slow
@pytest.mark.parametrize("chain", ["data", "keys"])
def test_a_running_server_refuses_a_database_that_a_newer_release_migrated(world, chain, capsys):
    world.write()
    database = world.warden.data if chain == "data" else world.warden.key_store.database
    with working(world.warden, threading.Event()):
        assert world.texts("tea") == {"Likes green tea"}
        with database.write() as connection:
            connection.exec_driver_sql("UPDATE alembic_version SET version_num = 'next'")
        eventually(lambda: "all work is refused" in capsys.readouterr().err)
        for call in (world.recall, world.write):
            with refused(503, "database_newer"):
                call("tea")
        probes = [world.http(None).get(path).status_code for path in ("/healthz", "/readyz")]
    assert probes == [200, 503]
