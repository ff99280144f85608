"""What becomes of an erasure whose replica ends, or is cut off, in the middle of its delete."""

import shutil
from contextlib import contextmanager
from functools import partial

import httpx
import pytest
from filelock import FileLock, Timeout

from control.core.jobs import lock_of
from control.core.queue import SCHEMA
from tests.app.replicas.fleet import Fleet, next_release
from tests.support import postgresql
from tests.support.attached_postgresql import PostgresTable
from tests.support.processes import eventually
from tests.support.replicas import queued, sql
from tests.support.silence import Relay
from tests.support.stores import notes_of
from tests.support.world import PLACE, PURPOSE, TENANT, body, refused

pytestmark = pytest.mark.slow

_WAITING = "FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'"


class SlowTable(PostgresTable):
    """Its deletes wait while someone holds a lock."""

    schema = f"""{PostgresTable.schema};
        CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            WHILE NOT pg_try_advisory_xact_lock_shared(1) LOOP PERFORM pg_sleep(0.1); END LOOP;
            RETURN NULL;
        END $$;
        CREATE TRIGGER pause BEFORE DELETE ON notes EXECUTE FUNCTION pause()
    """

    def subjects(self):
        return {subject for _, subject, _ in self.contents()}


def runs_jobs(replica):
    try:
        with FileLock(replica.folder / f"{lock_of(TENANT)}.lock", blocking=False):
            return False
    except Timeout:
        return True


def test_another_replica_finishes_it_even_of_the_next_release(
    tmp_path, postgresql_server, urls, vault
):
    table = SlowTable(postgresql.new_database(postgresql_server))
    table.fill(notes_of("alice", "carol", "dana", "bob"))
    data = urls["database_url"]

    @contextmanager
    def deleting(subject):
        """Yields the erasure's id, and the replica that has got as far as her rows."""
        with table.open() as pause:
            pause.execute("SELECT pg_advisory_lock(1)")
            erasure = alive[0].admin.start_erasure(TENANT, subject)["id"]
            eventually(lambda: table.run(f"SELECT pid {_WAITING}"))
            [runner] = eventually(lambda: sole([each for each in alive if runs_jobs(each)]))
            alive.remove(runner)
            yield erasure, runner

    def kill_for_good(replica):
        [(delete,)] = table.run(f"SELECT pid {_WAITING}")
        replica.process.kill()
        replica.process.wait()
        shutil.rmtree(replica.folder)
        table.run("SELECT pg_terminate_backend(%s, 60000)", [delete])  # or it might still commit

    def outcome(erasure):
        case = "FROM erasures WHERE id = %s AND status <> 'running'"
        receipts = "SELECT count(*) FROM receipts WHERE erasure_id = erasures.id"
        return sql(data, f"SELECT status, ({receipts}) {case}", erasure)

    settings = {"kms": vault.settings(), "audits": {"schedule": "off"}, **urls}
    with Fleet(tmp_path, {"notes": table.config(purge=False)}, **settings) as fleet:
        alive = fleet.start(3)

        with deleting("alice") as (erasure, runner):
            assert ("erasure", {"id": erasure}, "doing") in queued(data)
            kill_for_good(runner)
            assert "alice" in table.subjects()
        assert eventually(lambda: outcome(erasure)) == [("complete", 1)]
        assert table.subjects() == {"carol", "dana", "bob"}

        with deleting("carol") as (erasure, runner):
            runner.process.terminate()
            eventually(lambda: "Waiting for application shutdown" in runner.log.read_text())
        runner.process.wait(60)
        assert "shutdown complete" in runner.log.read_text()
        assert outcome(erasure) == [("complete", 1)]  # it did not wait for another

        with deleting("dana") as (erasure, runner):
            kill_for_good(runner)
        assert (alive, outcome(erasure), table.subjects()) == ([], [], {"dana", "bob"})
        sql(data, f"COMMENT ON SCHEMA {SCHEMA} IS 'procrastinate 0.1'")  # so the queue is made anew
        [(head,)] = sql(data, "SELECT version_num FROM alembic_version")
        fleet.start(1, "--workers", 2, **next_release(tmp_path, head))
        assert sql(data, "SELECT version_num FROM alembic_version") == [("data_next",)]
        assert eventually(lambda: outcome(erasure)) == [("complete", 1)]
        assert table.subjects() == {"bob"}

        outdated = fleet.launch()
        assert outdated.process.wait(120) == 2
        assert "from a newer memwarden" in outdated.log.read_text()


def test_a_replica_that_is_cut_off_from_its_database_serves_and_signs_nothing(
    tmp_path, postgresql_server, urls, vault
):
    table = SlowTable(postgresql.new_database(postgresql_server))
    table.fill(notes_of("alice", "bob"))
    settings = {"kms": vault.settings(), "audits": {"schedule": "off"}, **urls}
    with (
        Relay(urls["database_url"]) as relay,
        Fleet(tmp_path, {"notes": table.config(purge=False)}, **settings) as fleet,
        table.open() as pause,
    ):
        far_side = {"MEMWARDEN_DATABASE_URL": relay.url, "MEMWARDEN_DATABASE_TIMEOUT_SECONDS": "2"}
        [cut_off] = fleet.start(1, **far_side)
        cut_off.admin.declare_purpose(TENANT, PURPOSE, basis="contract")
        scope = {"banks": ["*"], "purposes": [PURPOSE], "subject": "*"}
        token = cut_off.admin.create_token(TENANT, name="bot", role="agent", **scope)["token"]
        agent = cut_off.client(token)
        agent.remember(**body("note poison", "bob", source="evil"))
        recall = partial(agent.recall, **PLACE | {"subject": "bob"}, query="note")
        assert recall()["memories"]
        pause.execute("SELECT pg_advisory_lock(1)")
        erasure = cut_off.admin.start_erasure(TENANT, "alice")["id"]
        eventually(lambda: table.run(f"SELECT pid {_WAITING}"))
        [other] = fleet.start(1)

        with relay.silent():
            assert httpx.get(f"{cut_off.url}/readyz", timeout=60).status_code == 503
            relay.drop_far_ends()
            other.admin.kill(TENANT, scope="source", target="evil", reason="A drill")
            with refused(503, "database_unavailable"):
                recall()
            pause.execute("SELECT pg_advisory_unlock(1)")
            eventually(lambda: other.admin.erasure(TENANT, erasure)["status"] == "complete")
        eventually(cut_off.is_ready)
        eventually(lambda: not runs_jobs(cut_off))
        assert recall()["memories"] == []
    assert table.subjects() == {"bob"}
    assert sql(urls["database_url"], "SELECT count(*) FROM receipts") == [(1,)]


def sole(found):
    """Another replica may be trying the lock just now."""
    return len(found) == 1 and found
