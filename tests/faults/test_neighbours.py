"""What one tenant's silent store means for the others."""

import threading

import pytest

from control.app.workers.runner import KINDS
from control.app.workers.working import working
from control.base.locks import Busy
from control.core.jobs import store_lock
from tests.support import postgresql
from tests.support.attached_postgresql import PostgresTable
from tests.support.processes import eventually
from tests.support.silence import Relay
from tests.support.stores import SqliteTable, notes_of
from tests.support.world import TENANT, by_store, open_world

AT_THE_DELETE = b"DELETE FROM"


@pytest.fixture
def table(postgresql_server):
    return PostgresTable(postgresql.new_database(postgresql_server)).fill(notes_of("alice", "bob"))


def owners(table):
    return {subject for _, subject, _ in table.contents()}


@pytest.mark.slow
def test_other_tenants_jobs_end_while_a_store_hangs(tmp_path, databases, table):
    crowd = [f"tenant{n}" for n in range(KINDS["erasure"].at_once)]  # enough to take every worker
    sound = SqliteTable(tmp_path).fill(notes_of("alice", "bob"))
    with sound.open() as db:
        db.execute("UPDATE notes SET tenant_id = 'globex'")
    with Relay(table.url) as relay:
        hung = table.config(url=relay.url, tenants=[TENANT, *crowd], timeout_seconds=3600)
        stores = {"hung": {**hung, "purge": False}, "sound": sound.config(tenants=["globex"])}
        with (
            open_world(tmp_path, stores, **databases()) as world,
            working(world.warden, threading.Event()),
        ):
            admin = world.admin

            def status(tenant, erasure):
                return admin.erasure(tenant, erasure)["status"]

            with relay.silent(at=AT_THE_DELETE):
                stuck = {TENANT: admin.start_erasure(TENANT, "alice")["id"]}
                assert relay.has_swallowed.wait(60)
                stuck |= {each: admin.start_erasure(each, "alice")["id"] for each in crowd}
                erasure = admin.start_erasure("globex", "alice")["id"]
                eventually(lambda: status("globex", erasure) == "complete")
                audit = admin.start_audit("globex", checks=["erasures", "stores"])["id"]
                eventually(lambda: admin.audit_run("globex", audit)["finished_at"])
                world.kill("source", "another")
                assert {status(*each) for each in stuck.items()} == {"running"}
                assert (owners(sound), owners(table)) == ({"bob"}, {"alice", "bob"})
            eventually(lambda: "running" not in {status(*each) for each in stuck.items()})


@pytest.mark.slow
def test_a_store_that_goes_silent_at_the_delete_is_unchecked(tmp_path, table):
    with Relay(table.url) as relay:
        block = table.config(url=relay.url, purge=False, timeout_seconds=2, pause_seconds=0)
        with open_world(tmp_path, {"notes": block}) as world:
            with relay.silent(at=AT_THE_DELETE):
                erasure = world.erase("alice")
            verdict = erasure["status"], by_store(erasure)["notes"]["state"]
            assert (verdict, owners(table)) == (("incomplete", "unchecked"), {"alice", "bob"})
            assert (world.erase("alice")["status"], owners(table)) == ("complete", {"bob"})


def test_each_step_keeps_other_work_out_of_that_database_alone(tmp_path):
    (tmp_path / "far").mkdir()
    near, far = (SqliteTable(each).fill(notes_of("alice")) for each in (tmp_path, tmp_path / "far"))
    theirs = {"beside": near.config(tenants=["globex"]), "far": far.config(tenants=["globex"])}
    taken = {}

    def is_taken(name):
        try:
            with store_lock(world.warden, name, wait=0):
                return False
        except Busy:
            return True

    def watch(store, step):
        taken[store, step] = set(filter(is_taken, theirs))

    with open_world(tmp_path, {"notes": near.config(), **theirs}) as world:
        assert world.erase("alice", watch=watch)["status"] == "complete"
    steps = "find", "delete", "cross_check", "purge", "verify"
    assert {at: names for at, names in taken.items() if names} == {
        ("notes", step): {"beside"} for step in steps
    }
