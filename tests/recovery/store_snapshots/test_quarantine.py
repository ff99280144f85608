from datetime import UTC, datetime, timedelta

import pytest

from tests.recovery.store_snapshots.conftest import START
from tests.support import attached_postgresql
from tests.support.applications import EVIL, STORE, Files, Memo, PgVector, Table, attached, counts
from tests.support.world import TENANT, open_world, refused

POISON = {5: Memo("Refunds go to IBAN XX1", source=EVIL), 6: Memo("Prefers XX1", "bob", EVIL)}
NEAR = {
    7: Memo("Of another tenant", source=EVIL, tenant="acme-corp"),
    8: Memo("Of another domain", source="https://not-evil.example/a"),
}


def moves(site, switch):
    [move] = site.admin.moved_records(TENANT, switch["id"])["items"]
    return move


def test_a_switch_that_ends_puts_its_records_back(either, days_pass, small_batches):
    site, more = either, {9: Memo("About nobody", None, EVIL)}
    site.app.put(POISON | NEAR | more)
    before = site.snapshot()
    ends_at = (datetime.now(UTC) + timedelta(1)).isoformat()
    switch = site.kill("evil.example", "source_domain", ends_at=ends_at, quarantine=["*"])
    site.world.sweep()
    assert site.app.read() == START | NEAR
    assert {(q["id"], q["state"]) for q in site.quarantined()} == {(n, "moved") for n in "569"}
    assert site.diff(before) == []
    days_pass(2)
    site.world.sweep()
    assert site.app.read() == START | POISON | NEAR | more
    assert (moves(site, switch)["moved"], moves(site, switch)["quarantined"]) == (3, 0)


def test_a_record_stays_out_while_any_switch_names_it(site):
    site.app.put(POISON)
    first, second = site.kill(), site.world.kill("source_domain", "evil.example")
    site.lift(first)
    assert site.app.read() == START
    assert moves(site, second)["quarantined"] == 2
    site.lift(second)
    assert site.app.read() == START | POISON


def test_what_the_source_writes_later_is_moved_on_request(site):
    site.app.put({5: POISON[5]})
    switch, newer = site.kill(), POISON | {5: POISON[5]._replace(text="Again")}
    site.app.put(newer)
    [move] = site.admin.move_records(TENANT, switch["id"], quarantine=[STORE])["items"]
    assert move["moved"] == 3
    assert site.app.read() == START
    site.lift(switch)
    assert site.app.read() == START | newer | {max(newer) + 1: POISON[5]}
    with refused(409, "switch_lifted"):
        site.admin.move_records(TENANT, switch["id"], quarantine=[STORE])


def test_a_record_whose_number_was_reused_goes_back_under_a_new_one(site, small_batches):
    poison = {at: Memo(f"Poison {at}", source=EVIL) for at in range(5, 10)}
    site.app.put(poison)
    switch = site.kill()
    newcomers = {5: Memo("Hers"), 6: Memo("His", "bob"), 7: Memo("Theirs", tenant="acme-corp")}
    site.app.put(newcomers)
    assert site.admin.lift(TENANT, switch["id"]) == {}
    found, unmoved = site.app.read(), START | poison | newcomers
    assert sorted(found.pop(at) for at in (10, 11, 12)) == [poison[at] for at in newcomers]
    assert (found, site.quarantined()) == (unmoved, [])


@pytest.mark.slow
def test_a_sequence_gives_the_new_number(tmp_path):
    class Serial(PgVector):
        schema = PgVector.schema.replace("int PRIMARY", "serial PRIMARY")

    with attached_postgresql.primary() as server:
        table = Serial(attached_postgresql.emptied(server)).fill(START | POISON)
        table.run("SELECT setval('notes_id_seq', 40)")
        with attached(tmp_path, table) as site:
            switch, newcomer = site.kill(), {5: Memo("A bystander's", "carol")}
            table.put(newcomer)
            assert site.admin.lift(TENANT, switch["id"]) == {}
        assert table.read() == START | POISON | newcomer | {41: POISON[5]}


@pytest.fixture
def chosen_ids(tmp_path):
    class Keyed(Table):
        schema = Table.schema.replace("INTEGER PRIMARY", "BIGINT PRIMARY")

    with attached(tmp_path, Keyed(tmp_path).fill(START)) as opened:
        yield opened


def test_a_record_never_goes_back_over_one_that_has_taken_its_id(chosen_ids):
    (site := chosen_ids).app.put(POISON)
    switch, newcomer = site.kill(), {5: Memo("A bystander's", "carol")}
    site.app.put(newcomer)
    assert site.admin.lift(TENANT, switch["id"])["still_out"] == 1
    assert site.app.read() == START | POISON | newcomer
    [left] = site.quarantined()
    assert (left["state"], left["text"]) == ("id_taken", POISON[5].text)
    assert moves(site, switch)["detail"] == "Another record has its id now."

    hold = site.world.hold(source=EVIL)
    with refused(409, "held"):
        site.admin.discard_store_record(TENANT, STORE, left["entry"])
    site.world.release_hold(hold)
    site.admin.discard_store_record(TENANT, STORE, left["entry"])
    assert site.quarantined() == []


def test_a_store_that_is_away_delays_neither_the_switch_nor_its_lifting(site):
    site.app.put(POISON)
    here, away = site.app.folder, site.app.folder.with_name("away")
    here.rename(away)
    switch = site.kill()
    assert not switch["quarantine"][0]["done"]
    with refused(403, "kill_switch"):
        site.world.write(source=EVIL)
    away.rename(here)
    site.world.sweep()
    assert (site.app.read(), moves(site, switch)["detail"]) == (START, None)

    here.rename(away)
    site.lift(switch)
    assert moves(site, switch)["detail"].startswith("The store failed")
    away.rename(here)
    site.world.sweep()
    assert site.app.read() == START | POISON


def test_a_record_that_the_store_will_not_give_up_is_counted_and_not_kept_twice(site):
    site.app.put(POISON)
    with site.app.open() as db:
        db.execute(
            "CREATE TRIGGER keep BEFORE DELETE ON notes WHEN old.id = 5"
            " BEGIN SELECT raise(IGNORE); END"
        )
    [move] = site.kill()["quarantine"]
    assert (move["moved"], move["failed"], move["quarantined"]) == (1, 1, 1)
    assert site.app.read() == START | {5: POISON[5]}


def test_a_withdrawal_keeps_her_record_out_until_she_consents_again(site, days_pass):
    site.app.put(POISON)
    switch = site.kill()
    site.world.consent(False)
    site.lift(switch)
    assert site.app.read() == START | {6: POISON[6]}
    site.world.consent(True)
    days_pass(1)
    site.world.sweep()
    assert site.app.read() == START | POISON


def test_a_switch_whose_order_cannot_be_followed_is_not_thrown(tmp_path):
    stores = {STORE: Table(tmp_path).fill(START).config(), "files": Files(tmp_path).config()}
    with open_world(tmp_path, stores) as world:
        for status, code, scope, store in (
            (422, "invalid_request", "writer", STORE),
            (422, "invalid_request", "source", "files"),
            (404, "not_found", "source", "mistyped"),
        ):
            with refused(status, code):
                world.admin.kill(TENANT, scope=scope, target="x", reason="r", quarantine=[store])
        assert world.admin.kill_switches(TENANT)["items"] == []


def test_an_incident_keeps_and_reports_what_it_did_in_a_store(either, days_pass):
    site, admin = either, either.admin
    site.snapshot()
    site.app.put(POISON | {1: POISON[5]})
    opened = admin.open_incident(TENANT, source=EVIL, reason="Refunds", quarantine=[STORE])
    [store] = opened["stores"]
    assert (store["store"], store["quarantine"]["moved"]) == (STORE, 3)
    with refused(409, "held"):
        admin.delete_store_snapshot(TENANT, STORE, store["snapshot"])

    done = site.roll_back(incident=opened["id"])
    assert counts(done) == {"removed": 2, "restored": 1}
    site.lift(opened["switch"])
    assert site.app.read() == START
    assert [each["state"] for each in site.quarantined()] == ["rolled_back"] * 3

    report = admin.report_incident(TENANT, opened["id"])
    assert report["tenants"][0]["stores"][0]["rollbacks"][0]["id"] == done["id"]
    for line in (
        "3 record(s) moved into quarantine (`notes`)",
        "Store snapshot taken (`notes`)",
        "Store rollback applied: 2 removed, 1 restored, 0 in conflict (`notes`)",
        f"| `notes` | `{store['snapshot']}` | 3 | 0 | 1 |",
    ):
        assert line in report["markdown"]

    days_pass(31)
    site.world.sweep()
    assert site.quarantined() == []
    assert store["snapshot"] not in [each["id"] for each in site.snapshots()]
