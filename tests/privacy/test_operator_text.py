"""What operators typed about a person ends with the erasure, and what it protected stays so."""

import json
from base64 import b64decode

import pytest
from sqlalchemy import update

from control.core.transaction import SYSTEM
from control.memory.ledger.snapshot_models import snapshots
from tests.support import backups
from tests.support.applications import Memo, Table, attached
from tests.support.backups import DATA, KEYS, every_key, opened, tables_in
from tests.support.world import BANK, TENANT, read_tree, refused

site, small = backups.site, backups.small
HER, REMOVED = "alice@example.org", "<REMOVED>"


def throw(world, target, reason, scope="source"):
    return world.admin.kill(TENANT, scope=scope, target=target, reason=reason)["id"]


def shown(world):
    api = world.admin
    items = [*api.every(api.kill_switches, TENANT), *api.every(api.holds, TENANT)]
    return {each["id"]: (each["target"], each["reason"]) for each in items}


def readable(site, file):
    """The texts in a backup and in the journal that today's keys open, by none of our code."""
    keys, tables = every_key(site), tables_in(file)
    assert not any(row["sealed"] for row in tables["switches"] + tables["holds"])
    entries = (json.loads(facts) for (facts,) in site.rows(KEYS, "SELECT facts FROM journal"))
    journalled = [each["row"] for each in entries if each.get("table") == "operator_texts"]
    return {
        plain.decode()
        for row in tables["operator_texts"] + journalled
        for plain in opened(
            keys, b64decode(row["sealed"] or ""), "operator text", row["item_id"], row["field"]
        )
    }


def test_texts_about_a_person_end_in_backups_too_and_others_stay(site):
    with site.open() as world:
        memory = world.write("note", HER)["id"]
        hold = world.admin.place_hold(TENANT, subject=HER, reason="She sued")["id"]
        expected = {
            throw(world, f"mail:{HER}", "Her mailbox was taken over"): (REMOVED, REMOVED),
            throw(world, "evil.example", "Told by Alice@Example.org"): ("evil.example", REMOVED),
            throw(world, memory, "Her diagnosis", "memory"): (memory, REMOVED),
            throw(world, f"m{HER}", "A namesake"): (f"m{HER}", "A namesake"),
            hold: (None, REMOVED),
        }
        site.do("create old.bak")
        assert {HER, f"mail:{HER}", "She sued", "Her diagnosis"} < readable(site, "old.bak")
        world.release_hold(hold)
        assert world.erase(HER)["status"] == "complete"
        assert shown(world) == expected
    assert readable(site, "old.bak") == {"evil.example", f"m{HER}", "A namesake"}
    site.do("restore old.bak --yes")
    with site.open() as world:
        assert shown(world) == expected


@pytest.mark.parametrize(
    ("scope", "target"),
    [("source", "al.example/a"), ("source_prefix", "al.example/"), ("source_domain", "al.example")],
)
def test_a_switch_that_named_the_person_goes_on_working(tmp_path, scope, target):
    memos = {1: Memo("Bad", "bob", "al.example/a"), 2: Memo("Good", "bob", "chat")}
    with attached(tmp_path, Table(tmp_path).fill(memos)) as site:
        world = site.world
        world.write("note bad", "bob", source="al.example/a")
        switch = throw(world, target, "A drill", scope)
        world.erase("al.example")
        assert shown(world) == {switch: (REMOVED, REMOVED)}
        with refused(403, "kill_switch"):
            world.write("note worse", "bob", source="al.example/a")
        world.write("note good", "bob")
        assert world.texts("note", "bob") == {"note good"}
        world.admin.move_records(TENANT, switch, quarantine=["notes"])
        assert site.app.read() == {2: memos[2]}


def test_what_a_hold_keeps_stays_until_its_release(world):
    on_bob = world.admin.place_hold(TENANT, subject="bob", reason="Alice v. Bob")["id"]
    on_source = world.admin.place_hold(TENANT, source="mail:alice", reason="Evidence")["id"]
    switch = throw(world, "chat-9", "Where alice met bob")
    before = shown(world)
    assert world.erase("alice")["status"] == "complete"
    world.sweep()
    assert shown(world) == before
    for hold in (on_bob, on_source):
        world.release_hold(hold)
    world.sweep()
    assert shown(world) == {
        on_bob: (None, REMOVED),
        on_source: (REMOVED, REMOVED),
        switch: ("chat-9", REMOVED),
    }


@pytest.mark.parametrize("scope", ["source", "source_prefix"])
def test_an_incident_that_named_the_person_can_still_be_rolled_back(embedded, scope):
    world, api = embedded, embedded.admin
    origin = {scope: f"mail:{HER}"}
    incident = api.open_incident(TENANT, **origin, reason="Phished", contain=False)
    world.write("note bad", "bob", source=f"mail:{HER}")
    world.write("note good", "bob")
    world.erase(HER)
    assert api.incident(TENANT, incident["id"])["origin"] == origin
    world.release_hold(incident["hold"]["id"])
    world.sweep()
    now = api.incident(TENANT, incident["id"])
    assert (now["origin"], now["reason"]) == ({scope: REMOVED}, REMOVED)
    assert HER not in json.dumps(api.report_incident(TENANT, incident["id"]))
    world.write("note worse", "bob", source=f"mail:{HER}" + "/2" * (scope == "source_prefix"))
    api.roll_back_incident(TENANT, incident["id"])
    assert world.texts("note", "bob") == {"note good"}


@pytest.mark.parametrize("by", ["source", "memories"])
def test_an_incident_on_her_takes_its_switches_reasons_with_it(embedded, by):
    world, api = embedded, embedded.admin
    hers = world.write("note bad", HER, source=f"mail:{HER}")
    world.recall("note", HER, trace_id="turn")
    origin = {"source": f"mail:{HER}"} if by == "source" else {"memories": [hers["id"]]}
    incident = api.open_incident(TENANT, **origin, reason="Phished in the ward")
    assert json.dumps(incident).count("Phished") == 3
    world.release_hold(incident["hold"]["id"])
    assert world.erase(HER)["status"] == "complete"
    assert "Phished" not in json.dumps(api.incident(TENANT, incident["id"]))


def test_a_reason_stays_while_another_whom_it_is_about_is_held(embedded):
    world, api = embedded, embedded.admin
    memories = [world.write("note", each)["id"] for each in (HER, "bob")]
    incident = api.open_incident(TENANT, memories=memories, reason="Both were phished")
    world.release_hold(incident["hold"]["id"])
    hold = world.hold(subject="bob")
    world.erase(HER)
    assert api.incident(TENANT, incident["id"])["reason"] == "Both were phished"
    world.release_hold(hold)
    world.sweep()
    assert api.incident(TENANT, incident["id"])["reason"] == REMOVED


def test_a_short_number_ends_only_a_text_that_is_nothing_else(embedded):
    page, user = throw(embedded, "wiki/123", "See SEC-123"), throw(embedded, "123", "Rude")
    embedded.erase("123")
    assert shown(embedded) == {page: ("wiki/123", "See SEC-123"), user: (REMOVED, REMOVED)}


def test_an_older_key_store_brings_no_text_back(small):
    with small.open() as world:
        throw(world, f"mail:{HER}", "Her diagnosis leaked")
        small.do("create old.bak")
        small.do("create-keys keys.bak")
        world.erase(HER)
    small.lose(KEYS)
    small.do("restore-keys keys.bak --yes", status=1)
    assert readable(small, "old.bak") == set()


def test_a_reason_outlives_a_restore_from_before_it(site):
    with site.open() as world:
        site.do("create old.bak")
        switch, hold = throw(world, "evil.example", "Poison"), world.hold(subject="bob")
    site.do("restore old.bak --yes")
    with site.open() as world:
        assert shown(world) == {switch: ("evil.example", "Poison"), hold: ("bob", "A lawsuit")}


def snapshot_names(world):
    return [each["name"] for each in world.admin.snapshots(TENANT, BANK)["items"]]


def test_a_snapshots_name_ends_in_backups_too_and_others_stay(site):
    with site.open() as world:
        world.write("note", "bob")
        assert world.admin.snapshot(TENANT, BANK, name=f"For {HER}")["name"] == f"For {HER}"
        world.admin.snapshot_all(TENANT, name=f"All for {HER}")
        world.admin.snapshot(TENANT, BANK, name="For bob")
        site.do("create old.bak")
        assert readable(site, "old.bak") == {f"For {HER}", f"All for {HER}", "For bob"}
        assert world.erase(HER)["status"] == "complete"
        assert snapshot_names(world) == [REMOVED, REMOVED, "For bob"]
    assert readable(site, "old.bak") == {"For bob"}
    assert HER not in json.dumps(tables_in("old.bak"))
    site.do("restore old.bak --yes")
    with site.open() as world:
        assert snapshot_names(world) == [REMOVED, REMOVED, "For bob"]


def test_the_name_of_a_stores_snapshot_ends_when_no_hold_keeps_it(tmp_path):
    with attached(tmp_path, Table(tmp_path).fill({1: Memo("Good", "bob", "chat")})) as site:
        world, api = site.world, site.world.admin

        def names():
            return [each["name"] for each in api.store_snapshots(TENANT, "notes")["items"]]

        for name in (f"For {HER}", f"{HER} v. bob"):
            assert api.snapshot_store(TENANT, "notes", name=name)["name"] == name
        hold = world.hold(subject="bob")
        world.erase(HER)
        assert names() == [REMOVED, f"{HER} v. bob"]
        world.release_hold(hold)
        world.sweep()
        assert names() == [REMOVED, REMOVED]
        assert HER.encode() not in read_tree(tmp_path)


def test_a_name_that_format_1_kept_in_clear_ends_too(site):
    with site.open() as world:
        world.write("note", "bob")
        world.admin.snapshot(TENANT, BANK)
        with world.warden.write(TENANT, SYSTEM) as tx:
            tx.db.execute(update(snapshots).values(name=f"For {HER}"))
    site.do("create old.bak")
    with site.open() as world:
        assert snapshot_names(world) == [f"For {HER}"]
        world.erase(HER)
        assert snapshot_names(world) == [REMOVED]
    assert site.rows(DATA, "SELECT name FROM snapshots") == [(None,)]
    site.do("restore old.bak --yes")
    with site.open() as world:
        assert snapshot_names(world) == [REMOVED]


def test_a_deleted_snapshot_leaves_no_name(site):
    with site.open() as world:
        world.write("note", "bob")
        taken = world.admin.snapshot(TENANT, BANK, name="For bob")
        site.do("create old.bak")
        assert readable(site, "old.bak") == {"For bob"}
        world.admin.delete_snapshot(TENANT, BANK, taken["id"])
    assert readable(site, "old.bak") == set()
