import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import text

from control.base.errors import Problem
from control.core import subprocess_runner
from control.erasures.cases import runner
from erase.verdict import Observations, State, Status, judge, overall
from stores.sql.sqlite import SqliteStore
from tests.support.stores import Folder, SqliteFts, SqliteTable, as_contents, notes_of
from tests.support.world import PURPOSE, TENANT, body, by_store, open_world, refused


def rows_in(world, *tables):
    with world.warden.data.read() as connection:
        return [connection.scalar(text(f"SELECT count(*) FROM {table}")) for table in tables]


def test_she_goes_under_every_alias_with_all_that_derived_from_her(world):
    hers = world.write("note hers", key="k")
    world.write("note revised", key="k", kind="email")
    world.write("note by alias", subject="alice@example.org", bank="sales")
    world.write("note bobs", subject="bob", key="k")
    world.write("note bobs, from hers", subject="bob", key="k", parents=[f"{hers['id']}@1"])
    world.write("note shared", subject=None, kind="agent", parents=[hers["id"]])

    ledger = by_store(world.erase("alice", "alice@example.org"))["ledger"]
    assert (ledger["found"], ledger["remaining"]) == (4, 0)
    # PostgreSQL keeps old row versions, so her key's bytes cannot be vouched for there.
    assert ledger["state"] == ("purged" if world.warden.data.is_sqlite else "deleted")
    assert world.texts("note", subject="bob", include_untrusted=True) == {"note bobs"}
    assert rows_in(world, "memories", "revisions", "lineage") == [1, 1, 0]
    assert rows_in(world, "(SELECT DISTINCT revision_id FROM terms) AS indexed") == [1]


def test_the_fence_holds_from_the_moment_the_case_opens(world):
    hers = world.write("note hers")
    world.write("note shared", subject=None, kind="agent", parents=[hers["id"]])
    opened = world.admin.start_erasure(TENANT, "alice")
    assert (opened["status"], opened["stores"][0]["state"]) == ("running", "unchecked")
    assert world.admin.start_erasure(TENANT, "alice")["id"] == opened["id"]
    assert world.texts("note") == world.texts("note", subject="bob") == set()
    with refused(403, "subject_erased"):
        world.write("late")
    with refused(403, "parent_unavailable"):
        world.write("late", subject="bob", parents=[hers["id"]])
    with refused(409, "erasure_unfinished"):
        world.admin.reopen(TENANT, "alice")
    with refused(409, "no_receipt"):
        world.admin.receipt(TENANT, opened["id"])


def test_a_write_that_races_the_erasure_does_not_survive_it(world):
    def write(number):
        return world.agent.client.remember_many([body(f"note {number}")])["items"][0]["status"]

    with ThreadPoolExecutor(3) as pool:
        writes = [pool.submit(write, number) for number in range(60)]
        writes[5].result()
        erasure = world.erase("alice")
    assert erasure["stores"][0]["found"] == [each.result() for each in writes].count(201)
    assert rows_in(world, "revisions", "terms") == [0, 0]


def test_a_new_consent_reopens_her_with_nothing_of_the_past(world):
    world.write("note old")
    world.erase("alice")
    world.admin.record_consent(TENANT, subject="alice", purpose=PURPOSE, granted=False)
    with refused(403, "subject_erased"):
        world.write("note new")
    world.admin.record_consent(TENANT, subject="alice", purpose=PURPOSE, granted=True)
    world.write("note new")
    assert world.texts("note") == {"note new"}
    assert world.erase("alice")["stores"][0]["found"] == 1
    assert rows_in(world, "consents") == [0]


def test_a_failing_store_stops_no_other_and_a_retry_finishes_the_same_case(tmp_path):
    notes = notes_of("alice", "bob")
    table, folder = SqliteTable(tmp_path).fill(notes), Folder(tmp_path).fill(notes)
    shutil.move(table.folder, tmp_path / "away")
    with open_world(tmp_path, {"a-table": table.config(), "folder": folder.config()}) as world:
        first = world.erase("alice")
        assert first["status"] == "incomplete"
        assert [store["state"] for store in first["stores"]] == ["purged", "unchecked", "purged"]

    with open_world(tmp_path, {"folder": folder.config()}) as world:
        assert "no longer in the config" in by_store(world.erase("alice"))["a-table"]["detail"]

    shutil.move(tmp_path / "away", table.folder)
    with open_world(tmp_path, {"a-table": table.config(), "folder": folder.config()}) as world:
        last = world.erase("alice")
        assert (last["id"], last["status"], last["attempt"]) == (first["id"], "complete", 3)
        assert [store["found"] for store in last["stores"]] == [0, 3, 3]
        receipts = [world.admin.receipt(TENANT, last["id"], attempt=n) for n in (1, 3, None)]
        assert receipts[0] != receipts[1] == receipts[2]
    assert table.contents() == folder.contents() == as_contents(notes[1::2])


def test_a_ledger_that_was_never_used_says_so(embedded):
    assert "never held" in embedded.erase("carol")["stores"][0]["detail"]
    embedded.write()
    assert "never held" not in embedded.erase("carol")["stores"][0]["detail"]


def test_an_erasure_visits_only_its_tenants_stores(tmp_path):
    notes = notes_of("alice")
    store = SqliteTable(tmp_path).fill(notes)
    config = store.config(tenants=["acme-corp"], fields={"id": "id", "subject": "user_id"})
    with open_world(tmp_path, {"theirs": config}) as world:
        assert list(by_store(world.erase("alice"))) == ["ledger"]
    assert store.contents() == as_contents(notes)


def test_cases_that_wait_together_share_one_purge(tmp_path, monkeypatch):
    purges, real = [], SqliteStore.purge
    monkeypatch.setattr(SqliteStore, "purge", lambda self: purges.append(self) or real(self))
    notes = notes_of("u1", "u2", "u3", "bob")
    store = SqliteFts(tmp_path).fill(notes)
    with open_world(tmp_path, {"notes": store.config()}) as world:
        for subject in ("u1", "u2", "u3"):
            world.admin.start_erasure(TENANT, subject)
        runner.run_waiting(world.warden)
        ended = world.admin.erasures(TENANT)["items"]
    assert [by_store(each)["notes"]["state"] for each in ended] == ["purged"] * 3
    assert len(purges) == 1
    assert store.traces(notes) == notes[3::4]


@pytest.mark.parametrize(
    ("seen", "state"),
    [
        (Observations(), State.UNCHECKED),
        (Observations(found=3, purged=True), State.UNCHECKED),
        (Observations(remaining=0, purged=True, doubts=["blind"]), State.UNCHECKED),
        (Observations(remaining=1, purged=True), State.REMAINING),
        (Observations(remaining=0), State.DELETED),
        (Observations(remaining=0, purged=True, refusal="read-only"), State.DELETED),
        (Observations(remaining=0, purged=True, unreached=["a log"]), State.DELETED),
        (Observations(remaining=0, purged=True), State.PURGED),
    ],
)
def test_purged_is_said_only_on_evidence(seen, state):
    assert judge(seen).state == state


def test_the_worst_store_decides_the_status():
    assert overall([State.PURGED, State.DELETED, State.EXPIRING]) == Status.COMPLETE
    assert overall([State.PURGED, State.HELD]) == Status.HELD
    assert overall([State.HELD, State.UNCHECKED]) == overall([]) == Status.INCOMPLETE


def fail(_):
    raise ZeroDivisionError


def refuse(_):
    raise Problem(409, "refused", "No.")


def die(_):
    os._exit(0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("work", "error"), [(fail, ChildProcessError), (die, ChildProcessError), (refuse, Problem)]
)
def test_a_child_process_that_fails_says_so(embedded, work, error):
    with pytest.raises(error):
        subprocess_runner.run(embedded.warden, work)
