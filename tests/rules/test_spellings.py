"""An identifier's spellings are one subject to erasures, holds, fences and restrictions."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import event

from control.core.keys.guessing import usual_spellings
from control.core.transaction import SYSTEM
from control.erasures.cases import resuming, service
from control.erasures.cases.closing import forget_identifiers
from control.erasures.cases.spellings import widened
from control.rules.fences import fences
from control.rules.fences.models import erasures
from stores.identifiers import name_of
from tests.support import backups
from tests.support.applications import STORE, Memo, Table, attached
from tests.support.audits import audit
from tests.support.backups import KEYS, every_key, opened, readable
from tests.support.requests import Desk
from tests.support.world import TENANT, by_store, open_world, read_tree, refused

site, small = backups.site, backups.small

UUID = "0a1b2c3d-0000-4000-8000-00000000000f"
# No list of usual spellings has the last three.
PLAIN, ODD, OTHER, UNSEEN = (f"{each}@example.org" for each in ("alice", "aLice", "alIce", "aliCe"))
# Two spellings, and someone else whose name is close.
ALIKE = [
    (PLAIN, "Alice@Example.org", "alice@example.com"),
    (ODD, OTHER, "a.lice@example.org"),
    (UUID, UUID.upper(), UUID.replace("f", "e")),
    (UUID.upper(), "0A1b2c3d00004000-8000-00000000000f", UUID[:-1]),
    ("Zo\u00eb", "Zoe\u0308", "Zoe"),
    ("582910473", "582910473.0", "582910473.00"),
    ("582910473.0", "582910473", "0582910473"),
    ("alice", "alice", "Alice"),
]


def may_delete_again(world, erasure):
    with world.warden.read(TENANT) as tx:
        row = tx.db.execute(erasures.select().filter_by(id=erasure["id"])).one()
        return resuming.may_delete_again(tx, row)


def expire_everything(world, days_pass):
    world.retain({"strategy": "ttl", "ttl_days": 1})
    days_pass(400)
    world.sweep()


@pytest.mark.parametrize(("asked", "written", "bystander"), ALIKE)
def test_an_erasure_takes_the_other_spelling_and_no_look_alike(small, asked, written, bystander):
    with small.open() as world:
        world.write("note theirs", written)
        world.write("note bystander", bystander)
        small.do("create old.bak")
        assert by_store(world.erase(asked, dry_run=True))["ledger"]["found"] == 1
        assert world.erase(asked)["status"] == "complete"
        with refused(403, "subject_erased"):
            world.write(subject=written)
        assert world.stored_texts() == readable(small, "old.bak") == {"note bystander"}
        world.write(subject=bystander)


@pytest.mark.parametrize(("held", "written", "bystander"), ALIKE)
def test_a_hold_keeps_the_other_spelling_and_no_look_alike(
    embedded, days_pass, held, written, bystander
):
    embedded.write("note theirs", written)
    embedded.write("note bystander", bystander)
    hold = embedded.hold(subject=held)
    expire_everything(embedded, days_pass)
    assert embedded.erase(written)["status"] == "held"
    assert embedded.stored_texts() == {"note theirs"}
    assert [h["id"] for h in embedded.admin.look_up_subject(TENANT, written)["holds"]] == [hold]
    embedded.release_hold(hold)
    assert embedded.stored_texts() == set()


def test_a_spelling_widens_neither_a_recall_nor_a_token(embedded):
    embedded.write("note odd", ODD)
    embedded.write("note plain", PLAIN)
    assert embedded.texts("note", PLAIN) == {"note plain"}
    with refused(403, "out_of_scope"):
        embedded.new_agent(subject=PLAIN).recall("note", ODD)


def test_widening_keeps_its_order_its_type_and_its_tenant(world):
    world.add_tenant("globex").write(subject=UNSEEN)
    world.write(subject=OTHER)
    world.consent(True, "ALice@example.org")
    typed = name_of("email", "alicE@example.org")
    with world.warden.write(TENANT, SYSTEM) as tx:
        tx.keys.subject_key(typed)
    with world.warden.read(TENANT) as tx:
        assert widened(tx, [ODD, "bob", ODD]) == [ODD, "bob", PLAIN, "ALice@example.org", OTHER]
        assert widened(tx, [name_of("email", PLAIN)]) == [name_of("email", PLAIN), typed]
    [kept] = world.admin.look_up_subject(TENANT, ODD)["banks"]
    assert kept["memories"] == 1


def test_no_guess_is_someone_else():
    assert set(usual_spellings("stra\u00dfe@x.org")).isdisjoint(["STRASSE@X.ORG"])
    assert usual_spellings("007") == ["007"]
    assert usual_spellings(name_of("session", "7")) == ["session\x007", "session\x007.0"]


def test_widening_costs_the_same_in_a_large_tenant(embedded):
    steps = []

    def count_steps(connection, *_):
        connection.set_progress_handler(lambda: steps.append(1), 1)

    def cost():
        steps.clear()
        with embedded.warden.read(TENANT) as tx:
            assert widened(tx, [PLAIN]) == [PLAIN, ODD]
        return len(steps)

    embedded.write(subject=ODD)
    for database in (embedded.warden.data, embedded.warden.key_store.database):
        event.listen(database.engine, "checkout", count_steps)
    few = cost()
    with embedded.warden.write(TENANT, SYSTEM) as tx:
        for number in range(1000):
            tx.keys.subject_key(f"user{number}@example.org")
            tx.keys.create(f"joint:{number}")
    assert 0 < cost() < 1.5 * few


def test_a_name_is_sealed_under_its_own_key_and_ends_with_it(small):
    def names():
        rows = small.rows(KEYS, "SELECT id, sealed_name FROM data_keys WHERE value_hash > ''")
        return {n for i, sealed in rows for n in opened(every_key(small), sealed, "name", i)}

    with small.open() as world:
        world.write(subject=ODD)
        world.write(subject="bob")
        assert names() == {ODD.encode(), b"bob"}
        assert ODD.encode() not in read_tree(world.data_dir)
        world.erase(PLAIN)
        assert names() == {b"bob"}


def test_spellings_are_found_after_a_rotation_and_a_restore_of_the_key_store(site):
    with site.open() as world:
        world.write("note odd", ODD)
        world.write("note his", "bob")
        world.admin.rotate_key(TENANT)
        site.do("create-keys keys.bak")
    site.lose(KEYS)
    site.do("restore-keys keys.bak --yes")
    with site.open() as world:
        assert world.erase(OTHER)["status"] == "complete"
        assert world.stored_texts() == {"note his"}


def test_asking_again_takes_up_the_case_that_has_destroyed_a_spellings_key(tmp_path):
    app = Table(tmp_path)
    with attached(tmp_path, app) as responder:
        responder.world.write(subject=ODD)
        first = responder.world.erase(PLAIN)
        assert (first["status"], responder.world.stored_texts()) == ("incomplete", set())
        app.fill({1: Memo("Theirs", ODD), 2: Memo("His", "bob")})
        again = responder.world.erase(PLAIN)
        assert (again["id"], again["status"]) == (first["id"], "complete")
        assert app.read() == {2: Memo("His", "bob")}


def test_a_case_that_lacks_a_spelling_is_not_complete(embedded):
    embedded.write("note odd", ODD)
    with embedded.warden.write(TENANT, SYSTEM) as tx:
        case = service.create(tx, dry_run=False)
        service.name_subjects(tx, case, [PLAIN])
        service.freeze_stores(tx, embedded.warden.config.settings, case)
        fences.put_up(tx, PLAIN, case)
    embedded.local.run_jobs()
    assert by_store(embedded.admin.erasure(TENANT, case))["ledger"]["state"] == "unchecked"
    again = embedded.erase(PLAIN)
    assert (again["id"], again["status"], embedded.stored_texts()) == (case, "complete", set())


@pytest.mark.parametrize("key_is_disabled", [False, True])
def test_a_hold_that_a_restore_puts_back_covers_every_spelling(site, days_pass, key_is_disabled):
    with site.open() as world:
        bobs = world.write("note his", "bob")["id"]
        world.write("note theirs", OTHER)
        world.write("note derived", OTHER, kind="agent", parents=[bobs])
        site.do("create old.bak")
        world.hold(subject=ODD)
        world.hold(source="elsewhere")
        world.erase("bob")
        if key_is_disabled:
            world.admin.disable_key(TENANT)
    site.do("restore old.bak --yes")
    if key_is_disabled:
        assert site.command(f"keys enable --tenant {TENANT}")[0] == 0
    with site.open() as world:
        expire_everything(world, days_pass)
        assert world.erase(UNSEEN)["status"] == "held"
        assert world.stored_texts() == {"note theirs", "note derived"}


@pytest.mark.parametrize(
    ("held", "source"), [(UUID.upper(), UUID), (UUID, UUID.replace("-", "")), (ODD, PLAIN)]
)
def test_a_hold_on_a_source_keeps_its_memories_and_copies(tmp_path, held, source):
    app = Table(tmp_path).fill({1: Memo("Held", source=source), 2: Memo("Free")})
    with attached(tmp_path, app) as responder:
        world = responder.world
        world.write("note held", source=source)
        world.write("note free")
        responder.snapshot()
        world.hold(source=held)
        assert world.erase("alice")["status"] == "held"
        assert (world.stored_texts(), world.count("store_versions")) == ({"note held"}, 1)
        assert app.read() == {1: Memo("Held", source=source)}


def test_a_record_from_any_spelling_of_a_held_source_is_spared(tmp_path):
    held = {1: Memo("Held", source=OTHER), 2: Memo("Too", source=UUID.replace("a", "A"))}
    app = Table(tmp_path).fill({**held, 3: Memo("Free", source="a.lice@example.org")})
    with attached(tmp_path, app) as responder:
        responder.world.hold(source=ODD)
        responder.world.hold(source=UUID)
        assert by_store(responder.world.erase("alice"))[STORE]["state"] == "held"
        assert app.read() == held


@pytest.mark.parametrize("how", ["reopen", "consent"])
def test_every_spelling_is_fenced_and_any_reopens_them_all(site, how):
    with site.open() as world:
        world.write(subject=OTHER)
        site.do("create before.bak")
        erasure = world.erase(ODD)
        site.do("create after.bak")
        assert may_delete_again(world, erasure)
    site.do("restore before.bak --yes")
    with site.open() as world:
        for spelling in (PLAIN, ODD, OTHER, UNSEEN):
            with refused(403, "subject_erased"):
                world.write(subject=spelling)
        world.recall("tea", UNSEEN)
        assert site.rows(backups.DATA, "SELECT person FROM recalls") == [(None,)]
        world.admin.reopen(TENANT, UNSEEN) if how == "reopen" else world.consent(True, UNSEEN)
        assert world.count("fences") == 0
    site.do("restore after.bak --yes")
    with site.open() as world:
        for spelling in (PLAIN, ODD, OTHER, UNSEEN):
            world.write(subject=spelling)
        assert not may_delete_again(world, erasure)


def test_no_spelling_reopens_a_subject_whose_erasure_is_held(embedded):
    embedded.write(subject=ODD, source="evidence")
    embedded.hold(source="evidence")
    embedded.erase(OTHER)
    with refused(409, "erasure_unfinished"):
        embedded.admin.reopen(TENANT, UNSEEN)
    with refused(403, "subject_erased"):
        embedded.write(subject=UNSEEN)


def test_erasing_two_spellings_again_needs_no_second_person(embedded):
    embedded.erase(PLAIN)
    Desk(embedded).two_people()
    assert embedded.erase(ODD, OTHER)["status"] == "complete"
    with refused(403, "approval_required"):
        embedded.erase(ODD, "bob")


def test_a_restriction_binds_every_spelling_until_it_is_lifted(world):
    world.write("note odd", ODD)
    request = Desk(world).carry_out("restrict", OTHER)
    assert world.texts("note", ODD) == set()
    with refused(403, "subject_restricted"):
        world.write(subject=UNSEEN)
    world.admin.lift_restriction(TENANT, request, told="2020-01-01")
    assert world.texts("note", ODD) == {"note odd"}
    world.write(subject=UNSEEN)


def test_an_export_ends_with_the_erasure_of_another_spelling(embedded):
    request = Desk(embedded).carry_out("access", ODD)
    embedded.admin.access_export(TENANT, request)
    embedded.erase(OTHER)
    with refused(410, "gone"):
        embedded.admin.access_export(TENANT, request)


@pytest.mark.parametrize("by", ["replay", "audit"])
def test_after_the_window_another_spelling_is_recognised_by_its_hash(tmp_path, by):
    his = {2: Memo("His", "a.lice@example.org")}
    app = Table(tmp_path).fill(his)
    with open_world(tmp_path, {STORE: app.config()}) as world:
        world.erase(ODD)
        forget_identifiers(world.warden, datetime.now(UTC) + timedelta(91))
        app.put({1: Memo("Came back", OTHER)})
        if by == "replay":
            world.admin.replay_erasures(TENANT, STORE)
            world.local.run_jobs()
        else:
            assert audit(world, "erasures").kinds == ["data_came_back"]
        assert app.read() == his
        assert "example.org" not in json.dumps(world.events())
