"""A restore says what it discards, keeps a copy of it, and never discards what is held."""

import re

import pytest

from tests.assurance.test_lasting_decisions import findings
from tests.support.applications import Memo, Table
from tests.support.backups import DATA, KEYS, readable, site, small  # noqa: F401
from tests.support.files import Files
from tests.support.world import PURPOSE, TENANT, refused

# ruff: noqa: F811


def test_a_restore_shows_what_it_discards_and_keeps_a_backup_of_it(site):
    with site.open() as world:
        world.write("note old")
        site.do("create b.bak")
        world.write("note new")
        world.write("note newer")
        world.snapshot()
    lost = {"memory_revisions": 2, "snapshots": 1, "audit_events": 3}
    assert site.do("restore b.bak --dry-run")["discarded"] == lost
    assert "memory revisions (2), snapshots (1)" in site.refusal("restore b.bak")
    assert "Name a new file" in site.refusal("restore b.bak --yes --keep-in b.bak")
    done = site.do("restore b.bak --yes")
    assert done["discarded"] == lost
    assert readable(site, done["kept_in"]) == {"note old", "note new", "note newer"}
    assert site.do(f"restore {done['kept_in']} --yes --keep-in now.bak")["kept_in"] == "now.bak"
    with site.open() as world:
        assert len(world.texts("note")) == 3


@pytest.mark.parametrize("target", [{"subject": "alice"}, {"source": "chat-1"}], ids=str)
def test_a_restore_does_not_discard_a_held_write(site, target):
    with site.open() as world:
        world.write("note replaced", key="k")
        Files(world.agent).create("first")
        site.do("create b.bak")
        world.hold(**target)
        parent = world.write("note parent", None, source="wiki")
        world.write("note discarded", "bob", source="chat-2")
        world.write("note held", key="k", parents=[parent["id"]])
        world.agent.client.forget(world.write("note forgotten")["id"])
        Files(world.agent).add("second")
    for _ in range(2):
        assert site.do("restore b.bak --yes")["carried_over"] == {"memory_revisions": 4}
    with site.open() as world:
        assert world.texts("note") == {"note parent", "note held"}
        assert world.texts("note", "bob") == {"note parent"}
        assert "note forgotten" in world.stored_texts()
        assert Files(world.agent).lines() == ["first", "second"]
        assert findings(world) == []
        world.kill("source_prefix", "wik")
        assert world.texts("note") == set()


def test_an_incidents_evidence_is_kept_and_stays_hidden(small):
    with small.open() as world:
        small.do("create b.bak")
        for at in range(5):
            world.write(f"note {at}", "bob")
        bad = world.write("note bad")["id"]
        world.write("note good")
        incident = world.admin.open_incident(TENANT, memories=[bad], reason="A report")
    small.do("restore b.bak --yes")
    with small.open() as world:
        assert (world.stored_texts(), world.texts("note")) == ({"note bad"}, set())
        assert world.admin.roll_back_incident(TENANT, incident["id"])["removed"] == 1
        world.admin.lift(TENANT, incident["switch"]["id"])
        assert world.texts("note") == set()


def test_a_held_copy_of_an_attached_record_is_kept_until_the_release(small, days_pass):
    table = Table(small.folder).fill({1: Memo("Hers"), 2: Memo("His", "bob")})
    stores, copies = {"notes": table.config()}, "SELECT count(*) FROM store_versions"
    with small.open(stores=stores) as world:
        small.do("create b.bak")
        world.admin.snapshot_store(TENANT, "notes")
        hold = world.hold(subject="alice")
    assert small.do("restore b.bak --yes")["carried_over"] == {"records_in_store_snapshots": 1}
    with small.open(stores=stores) as world:
        world.sweep()
        assert small.rows(DATA, copies) == [(1,)]
        world.release_hold(hold)
        days_pass(2)
        world.sweep()
        assert small.rows(DATA, copies) == [(0,)]


def test_a_backup_with_another_history_of_a_held_memory_is_refused(small):
    with small.open() as world:
        world.write("note first", key="k")
        small.do("create first.bak")
        world.write("note second", key="k")
        small.do("create second.bak")
    small.do("restore first.bak --yes")
    with small.open() as world:
        world.write("note held", key="k")
        world.hold(subject="alice")
    assert "another history" in small.refusal("restore second.bak --yes")
    with small.open() as world:
        assert world.texts("note") == {"note held"}


def lose_decisions(site):
    with site.open() as world:
        world.admin.declare_purpose(TENANT, PURPOSE, basis="consent")
        world.consent(True)
        world.write("note", source="evil")
        site.do("create old.bak")
        site.do("create-keys old-keys.bak")
        world.kill("source", "evil")
        site.do("create-keys new-keys.bak")
    site.lose(KEYS)
    return site.do("restore-keys old-keys.bak --yes", 1)["gap"]


def refusal_to_start(site):
    status, _, errors = site.command("tenants list")
    assert status == 2
    return re.search(r"gap_\w+", errors)[0]


def test_nothing_is_served_from_an_older_journal_until_its_gap_is_accepted(site):
    gap = lose_decisions(site)
    assert refusal_to_start(site) == refusal_to_start(site) == gap
    assert gap in site.refusal("accept-gap gap_0 --by Records")
    site.do(f"accept-gap {gap} --by Records")
    with site.open() as world:
        [event] = [each for each in world.events() if each["action"] == "journal.gap_accepted"]
        assert event["actor"] == "Records"
        with refused(403, "kill_switch"):
            world.write(source="evil")
    again = site.do("restore old.bak --yes", 1)["gap"]  # and now the switch is really lost
    assert refusal_to_start(site) == again != gap


def test_older_data_does_not_hide_the_gap_and_a_newer_key_store_fills_it(site):
    lose_decisions(site)
    assert site.do("restore old.bak --yes", 1)["gap"] == refusal_to_start(site)
    assert site.do("restore-keys new-keys.bak --yes")["gap"] is None
    with site.open() as world:
        assert world.texts("note") == set()


def test_a_key_store_that_was_copied_back_is_noticed_by_a_restore(small):
    with small.open() as world:
        small.do("create old.bak")
    small.copy_out(KEYS, small.folder / "keys.copy")
    with small.open() as world:
        world.kill("source", "evil")
    small.copy_back(KEYS, small.folder / "keys.copy")
    assert small.do("restore old.bak --yes", 1)["gap"] == refusal_to_start(small)
