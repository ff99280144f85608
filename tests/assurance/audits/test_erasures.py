"""Past erasures are checked again."""

import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from control.erasures.cases import closing, runner
from erase import receipt
from tests.support.audits import audit, passes
from tests.support.stores import FIELDS, Folder, Note, as_contents, notes_of
from tests.support.world import TENANT, by_store, open_world

NOTES = notes_of("bob", "alice")
HERS = [note for note in NOTES if note.subject == "alice"]
HIS = [note for note in NOTES if note.subject == "bob"]


def latest_receipt(world, erasure_id):
    envelope = json.dumps(world.admin.receipt(TENANT, erasure_id)).encode()
    return receipt.verify(envelope, world.warden.public_keys)


def test_data_that_came_back_is_found_erased_again_and_the_receipt_superseded(
    tmp_path, table, databases
):
    folder = Folder(tmp_path).fill(NOTES)
    stores = {"notes": table.config(), "files": folder.config()}
    with open_world(tmp_path, stores, **databases()) as world:
        world.write()
        assert audit(world, "erasures").outcomes == {"erasures": "off"}
        erasure = world.erase("alice")["id"]
        assert passes(world, "erasures")
        assert latest_receipt(world, erasure).attempt == 1

        table.add(HERS)
        folder.add(HERS[:1])
        assert table.traces(HERS) == HERS
        found = audit(world, "erasures")
        assert (found.status, found.kinds) == ("found", ["data_came_back"] * 2)
        assert {each["store"]: each["amount"] for each in found.items} == {"notes": 3, "files": 1}
        assert table.contents() == folder.contents() == as_contents(HIS)
        assert table.traces(HERS) == []
        # One receipt for both: one between would have vouched for a store that still had her.
        signed = latest_receipt(world, erasure)
        assert (signed.attempt, signed.status) == (2, "complete")
        [case] = found.items[0]["evidence"]["erasures"]
        assert (case["supersedes"], case["attempt"]) == ({"id": erasure, "attempt": 1}, 2)
        said = json.dumps([found.run, found.items, world.events()])
        assert "alice" not in said
        assert "secret" not in said

        assert passes(world, "erasures")
        assert world.admin.finding(TENANT, found.items[0]["id"])["state"] == "resolved"


def test_what_now_has_her_old_ids_is_not_taken_for_hers(attached, table):
    attached.erase("alice")
    others = [
        Note(HERS[0].number, TENANT, "carol", "A note of someone else"),
        Note(HERS[1].number, TENANT, None, "A note about nobody"),
        Note(99, "acme-corp", "alice", "A namesake in another tenant"),
    ]
    table.add(others)
    assert passes(attached, "erasures")
    with table.open() as db:
        assert db.execute("SELECT count(*) FROM notes").fetchone() == (len(HIS + others),)


def test_a_record_that_came_back_without_her_name_makes_the_receipt_incomplete(attached, table):
    erasure = attached.erase("alice")["id"]
    table.add([Note(HERS[0].number, TENANT, "anonymous", HERS[0].text)])
    first = audit(attached, "erasures")
    assert "still there" in first["data_came_back"]["detail"]
    assert latest_receipt(attached, erasure).status == "incomplete"
    again = audit(attached, "erasures")
    assert again.kinds == ["data_came_back", "data_remains", "erasure_incomplete"]
    assert latest_receipt(attached, erasure).attempt == 2


def test_a_reopened_person_keeps_her_new_records_while_her_alias_stays_erased(attached, table):
    attached.erase("alice", "alice-old")
    attached.admin.reopen(TENANT, "alice")
    table.add(HERS)
    assert passes(attached, "erasures")
    table.add(notes_of("alice-old", start=50))
    assert audit(attached, "erasures").kinds == ["data_came_back"]
    assert table.contents() == as_contents(NOTES)


def test_after_the_window_she_is_recognised_by_her_keyed_hash(attached, table):
    old = attached.erase("alice")["id"]
    closing.forget_identifiers(attached.warden, datetime.now(UTC) + timedelta(91))
    assert passes(attached, "erasures")
    table.add(HERS)
    [case] = audit(attached, "erasures")["data_came_back"]["evidence"]["erasures"]
    assert (case["supersedes"]["id"], case["records"]) == (old, 3)
    assert latest_receipt(attached, case["id"]).status == "complete"
    assert table.contents() == as_contents(HIS)


def test_what_a_hold_keeps_is_neither_a_finding_nor_deleted(attached, table):
    attached.hold(subject="bob")
    attached.erase("bob")
    attached.erase("alice")
    assert passes(attached, "erasures")
    attached.hold(subject="alice")
    table.add(HERS)
    [case] = audit(attached, "erasures")["data_came_back"]["evidence"]["erasures"]
    assert case["state"] == "held"
    assert table.contents() == as_contents(NOTES)


def test_a_store_that_no_erasure_visited_is_reported_and_left_alone(tmp_path, table):
    with open_world(tmp_path) as world:
        world.erase("alice")
    with open_world(tmp_path, {"notes": table.config()}) as world:
        assert audit(world, "erasures")["data_remains"]["amount"] == 3
        assert table.contents() == as_contents(NOTES)
        world.admin.replay_erasures(TENANT, "notes")
        world.local.run_jobs()
        assert passes(world, "erasures")


def test_a_store_that_cannot_be_read_is_no_pass_and_resolves_nothing(tmp_path, attached, table):
    attached.erase("alice")
    table.add(HERS)
    came_back = audit(attached, "erasures")["data_came_back"]["id"]
    shutil.move(table.folder, tmp_path / "away")
    blind = audit(attached, "erasures")
    assert (blind.status, blind["unchecked"]["store"]) == ("unchecked", "notes")
    assert attached.admin.finding(TENANT, came_back)["state"] == "open"
    with open_world(tmp_path) as without:
        assert audit(without, "erasures").kinds == ["data_came_back", "unchecked"]
    shutil.move(tmp_path / "away", table.folder)
    assert passes(attached, "erasures")


def test_an_erasure_that_was_left_running_is_finished_or_is_no_pass(attached, table):
    attached.admin.start_erasure(TENANT, "alice")
    attached.admin.disable_key(TENANT)
    assert audit(attached, "erasures").status == "unchecked"
    attached.admin.enable_key(TENANT)
    assert passes(attached, "erasures")
    assert table.contents() == as_contents(HIS)


def test_a_mapping_that_has_gone_blind_is_no_pass(tmp_path, table):
    with open_world(tmp_path, {"notes": table.config()}) as world:
        world.erase("alice")
    with table.open() as db:
        db.execute("ALTER TABLE notes ADD COLUMN owner")
    blind = {"notes": table.config(fields=FIELDS | {"subject": "owner"})}
    with open_world(tmp_path, blind, audits={"gated_stores": ["notes"]}) as world:
        assert audit(world, "erasures", "gate").outcomes == {
            "erasures": "unchecked",
            "gate": "unchecked",
        }


def test_a_run_that_dies_while_it_erases_again_keeps_its_finding(attached, table, monkeypatch):
    erasure = attached.erase("alice")["id"]
    table.add(HERS)

    def die(*_, **options):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(runner, "run", die)
        with pytest.raises(KeyboardInterrupt):
            audit(attached, "erasures")
    assert audit(attached, "erasures").kinds == ["data_came_back"]
    assert by_store(attached.admin.erasure(TENANT, erasure))["notes"]["state"] == "purged"
    assert attached.count("audit_runs") == 1


def test_an_offboarded_tenants_records_that_came_back_are_erased_again(attached, table):
    attached.admin.offboard(TENANT, confirm=TENANT)
    attached.local.run_jobs()
    clean = audit(attached)
    assert (clean.status, clean.outcomes["erasures"]) == ("clean", "passed")
    table.add(HIS)
    assert audit(attached, "erasures").kinds == ["data_came_back"]
    assert table.contents() == []
