"""Erasures, offboardings and forgets that came after a backup, once it is restored."""

import json

import pytest

from control.erasures.cases import runner
from control.erasures.governed import tenant_key
from tests.support import backups
from tests.support.backups import DATA, KEYS
from tests.support.stores import SqliteTable, as_contents, notes_of
from tests.support.world import TENANT, by_store, refused

site, small = backups.site, backups.small


def only_case(world):
    [erasure] = world.admin.erasures(TENANT)["items"]
    return erasure


def test_a_forgotten_memory_stays_forgotten_unless_a_rollback_brought_it_back(site):
    with site.open() as world:
        ids = {each: world.write(f"note {each}")["id"] for each in ("gone", "back", "kept")}
        site.do("create b.bak")
        snapshot = world.snapshot()
        world.agent.client.forget(ids["back"])
        world.rollback(to=snapshot)
        world.agent.client.forget(ids["gone"])
        world.admin.undo_rollback(TENANT, world.rollback(to=snapshot)["id"])
        world.rollback(to=snapshot, dry_run=True)
        world.admin.disable_key(TENANT)
    [forgotten] = site.rows(DATA, "SELECT ends_at FROM revisions WHERE NOT standing")
    assert site.do("restore b.bak --yes")["replayed"]["forgotten"] == 3
    assert site.rows(DATA, "SELECT ends_at FROM revisions WHERE NOT standing") == [forgotten]
    assert site.command("keys enable --tenant acme")[0] == 0
    with site.open() as world:
        assert world.texts("note") == {"note back", "note kept"}


def test_an_offboarding_that_was_only_begun_is_finished(site):
    notes, tenants = notes_of("alice", ("other", "bob")), [TENANT, "other"]
    table = SqliteTable(site.folder).fill(notes)
    with site.open(stores={"notes": table.config(tenants=tenants)}) as world:
        world.write()
        world.add_tenant("other").write()
        site.do("create b.bak")
        begun = world.admin.offboard(TENANT, confirm=TENANT)["id"]
    site.do("restore b.bak --yes")
    assert site.command("erasures resume")[0] == 0
    assert site.command(f"erasures show {begun} --tenant acme")[0] == 0
    assert table.contents() == as_contents(notes[1::2])
    assert site.rows(DATA, "SELECT tenant_id FROM revisions") == [("other",)]
    assert site.rows(KEYS, "SELECT tenant_id FROM tenant_keys WHERE state = 'wiped'") == [(TENANT,)]


def test_an_incomplete_offboarding_keeps_the_ledger_empty_and_waits_to_be_asked_again(small):
    table = SqliteTable(small.folder).fill(notes_of("alice"))
    stores = {"notes": table.config()}
    with small.open(stores=stores) as world:
        world.write()
        small.do("create b.bak")
        world.admin.register_place(TENANT, "crm", kind="manual", instructions="Close the account.")
        world.finished(world.admin.offboard(TENANT, confirm=TENANT))
    table.add(later := notes_of("bob", start=50))
    small.do("restore b.bak --yes")
    assert small.rows(DATA, "SELECT id FROM revisions") == []
    with small.open(stores=stores) as world:
        with refused(403, "kill_switch"):
            world.write()
        erasure = world.finished(only_case(world))
        assert (erasure["status"], erasure["attempt"]) == ("incomplete", 2)
        assert table.contents() == as_contents(later)
        world.finished(world.admin.offboard(TENANT, confirm=TENANT))
        assert (table.contents(), world.admin.key(TENANT)["state"]) == (as_contents([]), "enabled")
        world.admin.attest(TENANT, erasure["id"], store="manual:crm", by="Records")
        assert world.finished(erasure)["status"] == "complete"
        assert world.admin.key(TENANT)["state"] == "destroyed"


@pytest.mark.slow
def test_a_tenant_that_stayed_after_all_loses_nothing_to_a_replay(small):
    with small.open() as world:
        world.write("note old")
        small.do("create b.bak")
        world.admin.register_place(TENANT, "crm", kind="manual", instructions="Close the account.")
        world.finished(world.admin.offboard(TENANT, confirm=TENANT))
        [switch] = world.admin.kill_switches(TENANT)["items"]
        world.admin.lift(TENANT, switch["id"])
        world.new_agent("again").write("note new")
        with world.warden.data.write() as db:
            db.exec_driver_sql("DELETE FROM journal_marks")
    with small.open() as world:
        assert not runner.has_work(world.warden)
        assert world.texts("note") == {"note new"}
    small.do("restore b.bak --yes")
    with small.open() as world:
        world.write("note newer")
        world.local.run_jobs()
        assert world.stored_texts() == {"note newer"}


@pytest.mark.slow
def test_a_store_that_is_restored_after_an_offboarding_is_emptied_without_the_key(small):
    notes = notes_of("alice", ("other", "bob"))
    table = SqliteTable(small.folder).fill(notes)
    with small.open(stores={"notes": table.config(tenants=[TENANT, "other"])}) as world:
        world.write()
        small.do("create b.bak")
        world.finished(world.admin.offboard(TENANT, confirm=TENANT))
    replay, again = "erasures replay --tenant acme --store notes", "tenants offboard acme"
    for line in (replay, f"{again} --confirm acme"):
        table.add(notes[::2])
        assert small.command(line)[0] == 0
        assert table.contents() == as_contents(notes[1::2])

    table.add(notes[::2])
    small.do("restore b.bak --yes")
    assert small.rows(DATA, "SELECT id FROM revisions") == []
    assert "Offboard it" in small.command(replay)[2]
    assert small.command(f"{again} --confirm acme")[0] == 0
    assert table.traces(notes) == notes[1::2]


def test_a_held_erasure_comes_back_with_its_aliases_and_its_manual_step(small):
    notes = notes_of("alice", "al", "bob")
    table = SqliteTable(small.folder).fill(notes)
    stores = {"notes": table.config()}
    with small.open(stores=stores) as world:
        world.admin.register_place(TENANT, "old", kind="backup", retention_days=1)
        small.do("create b.bak")
        world.admin.unregister_place(TENANT, "old")
        world.admin.register_place(TENANT, "crm", kind="manual", instructions="Delete her.")
        world.admin.register_place(TENANT, "tape", kind="backup", expires_at="2099-01-31T00:00:00Z")
        hold = world.hold(subject="alice")
        world.erase("alice")
        opened = world.erase("alice", "al")
    small.do("restore b.bak --yes")
    with small.open(stores=stores) as world:
        assert (world.finished(opened)["status"], table.contents()) == ("held", as_contents(notes))
        world.release_hold(hold)
        erasure = only_case(world)
    assert (erasure["attempt"], table.contents()) == (4, as_contents(notes[2::3]))
    assert {name: store["state"] for name, store in by_store(erasure).items()} == {
        "ledger": "purged",
        "notes": "purged",
        "manual:crm": "unchecked",
        "backup:tape": "expiring",
    }


@pytest.mark.parametrize("backed_up", ["before it", "as it began"])
def test_a_restore_does_not_turn_what_remained_into_erased(small, backed_up):
    notes = notes_of("alice", "bob")
    table = SqliteTable(small.folder).fill(notes)
    with table.open() as db:
        db.execute("CREATE TABLE copies AS SELECT * FROM notes")
    with small.open(stores={"notes": table.config()}) as world:
        if backed_up == "as it began":
            world.admin.start_erasure(TENANT, "alice")
        small.do("create b.bak")
        erasure = world.erase("alice")
        assert by_store(erasure)["notes"]["state"] == "remaining"
    small.do("restore b.bak --yes")
    small.command("erasures resume")
    status, printed, _ = small.command(f"erasures show {erasure['id']} --tenant acme --json")
    shown = json.loads(printed)
    assert (status, shown["attempt"], by_store(shown)["notes"]["state"]) == (1, 2, "remaining")


def test_a_case_that_comes_back_spares_a_person_who_was_reopened(small):
    table = SqliteTable(small.folder).fill(notes_of("alice"))
    with small.open(stores={"notes": table.config()}) as world:
        small.do("create b.bak")
        world.admin.register_place(TENANT, "crm", kind="manual", instructions="Delete her.")
        assert world.erase("alice")["status"] == "incomplete"
        world.admin.reopen(TENANT, "alice")
    table.add(later := notes_of("alice", start=50))
    small.do("restore b.bak --yes")
    small.command("erasures resume")
    assert table.contents() == as_contents(later)


def test_a_hold_placed_before_an_offboardings_last_step_keeps_the_key_and_no_worker_busy(
    embedded, monkeypatch
):
    embedded.admin.register_place(TENANT, "crm", kind="manual", instructions="Close the account.")
    erasure = embedded.finished(embedded.admin.offboard(TENANT, confirm=TENANT))
    embedded.admin.attest(TENANT, erasure["id"], store="manual:crm", by="Records")
    with monkeypatch.context() as patch:
        patch.setattr(tenant_key, "destroy", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            embedded.local.run_jobs()
    hold = embedded.hold(subject="alice")
    assert not runner.has_work(embedded.warden)
    embedded.local.run_jobs()
    assert embedded.admin.key(TENANT)["state"] == "enabled"
    embedded.release_hold(hold)
    assert embedded.admin.key(TENANT)["state"] == "destroyed"


@pytest.mark.slow
def test_what_remained_after_a_replay_is_not_complete_again_after_a_restore(small):
    notes = notes_of("alice", "bob")
    table = SqliteTable(small.folder).fill(notes)
    stores = {"notes": table.config()}
    with small.open(stores=stores) as world:
        erasure = world.erase("alice")
        small.do("create b.bak")
        table.add(notes[::2])
        with table.open() as db:
            db.execute("CREATE TABLE copies AS SELECT * FROM notes")
        world.admin.replay_erasures(TENANT, "notes")
        assert (erasure["status"], world.finished(erasure)["status"]) == ("complete", "incomplete")
    small.do("restore b.bak --yes")
    assert small.command(f"erasures show {erasure['id']} --tenant acme")[0] == 1
