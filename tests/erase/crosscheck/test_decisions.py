"""Typed ids, exclusions, attestations, receipts and audits."""

import base64
import json

import pytest

from control.erasures.cases import runner
from stores.attached import Attached
from tests.erase.crosscheck.conftest import sqlite_database
from tests.erase.crosscheck.test_tables import NOTES, UUID, sessions
from tests.support.audits import audit
from tests.support.world import TENANT, refused, write_config

SESSION_12 = [{"type": "session", "value": "12"}]


def receipt_of(operator):
    with operator.world() as world:
        envelope = world.admin.receipt(TENANT, operator.erasure["id"])
    return json.loads(base64.b64decode(envelope["payload"]))["predicate"]


def actions(operator):
    with operator.world() as world:
        return [event["action"] for event in world.events()]


@pytest.fixture
def two(tmp_path, operator):
    """The subject is user 7, and owns session 12."""
    users, chats = sqlite_database(tmp_path / "users.db"), sqlite_database(tmp_path / "chats.db")
    operator.stores = {"users": sessions(users, "7", "12"), "chats": sessions(chats, "7", "12")}
    return lambda: [db.column("SELECT sid FROM chat") for db in (users, chats)]


def test_a_bare_number_as_an_alias_is_refused_before_any_delete(two, operator, run):
    config = write_config(operator.folder, operator.stores)
    run(f"init --config {config}")
    status, _, errors = run(f"erase --config {config} --tenant acme --subject 7 --alias 12 --yes")
    assert status == 2
    assert all(
        each in errors for each in ("chats, users", "--id session=", 'identifier = "session"')
    )
    status, _, errors = run(f"erase --config {config} --tenant acme --id session=12 --yes")
    assert (status, 'identifier = "session"' in errors) == (2, True)
    assert two() == [["12", "7"]] * 2


def test_each_store_is_given_only_its_own_type(two, operator):
    operator.stores["chats"]["identifier"] = "session"
    with operator.world() as world:
        world.write(subject="12")
    operator.erase("7", identifiers=SESSION_12, dry_run=True)
    assert {name: each["identifiers"] for name, each in operator.verdicts.items()} == {
        "ledger": [{"type": "subject", "value": "7", "found": 0}],
        "users": [{"type": "subject", "value": "7", "found": 1}],
        "chats": [{"type": "session", "value": "12", "found": 1}],
    }
    assert operator.erase("7", identifiers=SESSION_12) == "complete"
    assert two() == [["12"], ["7"]]
    with operator.world() as world:
        assert world.texts("tea", subject="12")
        assert world.write("Still here", subject="12")["status"] == 201
        assert audit(world, "erasures").status == "clean"
    assert two() == [["12"], ["7"]]


def test_a_store_that_is_given_no_id_is_unchecked_until_someone_attests_that(two, operator):
    operator.stores["chats"]["identifier"] = "session"
    assert (operator.erase("7"), operator.found()) == ("incomplete", {("shape", "", "unchecked")})
    with operator.world() as world:
        with refused(409, "nothing_to_attest"):
            world.admin.attest(TENANT, operator.erasure["id"], store="users", by="Records desk")
        world.admin.attest(TENANT, operator.erasure["id"], store="chats", by="Records desk")
        world.local.run_jobs()
    receipt = receipt_of(operator)
    assert (receipt["status"], receipt["stores"][1]["state"]) == ("complete", "attested")
    assert two() == [["12"], ["12", "7"]]


def test_governed_memory_is_unchecked_without_a_subject(two, operator):
    operator.stores = {"chats": operator.stores["chats"] | {"identifier": "session"}}
    assert operator.erase(None, identifiers=SESSION_12) == "complete"
    with operator.world() as world:
        world.write()
    operator.erase(None, identifiers=SESSION_12)
    assert operator.verdicts["ledger"]["state"] == "unchecked"


def test_a_reopened_alias_is_reopened_in_every_store(two, operator):
    operator.stores["chats"]["identifier"] = "session"
    operator.erase("7", "ann")
    sqlite_database(operator.folder / "chats.db").run("INSERT INTO chat VALUES (9, 'ann')")
    with operator.world() as world:
        world.admin.reopen(TENANT, "ann")
        audit(world, "erasures")
    assert "ann" in two()[1]


def test_an_exclusion_is_audited_counted_and_remembered_for_that_subject_only(sqlite, operator):
    operator.stores["store"] = sessions(sqlite, "alice", "Alice", "bob")
    assert operator.erase(excluded=["Alice"], dry_run=True) == "planned"
    assert operator.erase(excluded=["ALICE"]) == "incomplete"
    assert "erasure.excluded" not in actions(operator)
    assert operator.erase(excluded=["Alice"]) == "complete"
    assert actions(operator).count("erasure.excluded") == 1
    receipt = receipt_of(operator)
    assert receipt["stores"][1]["cross_check"]["excluded"] == 1
    assert "alice" not in json.dumps(receipt).lower()
    assert operator.erase() == "complete"
    assert operator.erase("aLICE") == "incomplete"
    sqlite.run("INSERT INTO chat VALUES (9, 'ALICE')")
    assert operator.erase() == "incomplete"
    assert sqlite.column("SELECT sid FROM chat") == ["ALICE", "Alice", "bob"]


def test_a_spelling_of_the_subject_cannot_be_excluded(sqlite, operator):
    operator.stores["store"] = sessions(sqlite, UUID.upper())
    with refused(422, "invalid_request"):
        operator.erase(UUID, excluded=[UUID.upper()])


def test_a_decision_grows_the_same_case_and_an_auditor_sees_no_hit(sqlite, operator):
    operator.stores["store"] = sessions(sqlite, "Alice", "bob")
    sqlite.run("CREATE TABLE paints(name); INSERT INTO paints VALUES ('alice')")
    operator.erase()
    erasure, place = operator.erasure["id"], {"store": "store", "place": "paints"}
    with operator.world() as world:
        auditor = world.admin.create_token(TENANT, name="audit", role="auditor")["token"]
        seen = world.http(auditor).get(f"/v1/tenants/{TENANT}/erasures/{erasure}")
        assert (seen.status_code, "alice" in seen.text.lower()) == (200, False)
        world.admin.decide(TENANT, erasure, aliases=["Alice"], excluded_places=[place])
        world.local.run_jobs()
    assert (receipt_of(operator)["status"], receipt_of(operator)["attempt"]) == ("complete", 2)
    assert sqlite.column("SELECT sid FROM chat") == ["bob"]


def test_a_decision_cannot_add_a_person_past_the_second_approver(sqlite, operator):
    operator.stores["store"] = sessions(sqlite, "Alice", "bob")
    operator.erase()
    with operator.world() as world:
        world.admin.set_request_settings(TENANT, {"two_person": True, "approvers": ["a", "b"]})
        with refused(403, "approval_required"):
            world.admin.decide(TENANT, operator.erasure["id"], aliases=["bob"])


def test_a_receipt_names_what_is_retained_and_says_when_nothing_was_found(sqlite, operator):
    sqlite.run(f"{NOTES} CREATE TABLE invoices AS SELECT * FROM notes")
    operator.stores["store"] = sqlite.store("notes", retained={"invoices": "Tax law"})
    assert operator.erase() == "complete"
    receipt = receipt_of(operator)
    store = receipt["stores"][1]
    assert (store["state"], receipt["summary"]) == ("deleted", None)
    assert store["cross_check"]["retained"] == [
        {"place": "table invoices", "reason": "Tax law", "records": 1}
    ]
    assert "2 table(s)" in store["cross_check"]["searched"]
    assert sqlite.column("SELECT user_id FROM invoices") == ["alice", "bob"]
    assert operator.erase("carol") == "complete"
    assert "no records were found" in receipt_of(operator)["summary"]


def test_one_pass_serves_all_waiting_cases(sqlite, operator, monkeypatch):
    people = [f"person{n}" for n in range(20)]
    operator.stores["store"] = sessions(sqlite, *people, "bob")
    passes, read = [], Attached._read_pages
    monkeypatch.setattr(Attached, "_read_pages", lambda *args: passes.append(1) or read(*args))
    with operator.world() as world:
        for each in people:
            world.admin.start_erasure(TENANT, each)
        runner.run_waiting(world.warden)
        assert {each["status"] for each in world.admin.erasures(TENANT)["items"]} == {"complete"}
    assert len(passes) == 1


@pytest.mark.parametrize(
    ("more", "status"),
    [("", "complete"), ("CREATE TABLE t AS SELECT 'al@example.org' AS x", "incomplete")],
)
def test_a_cross_check_that_is_left_to_the_audit_supersedes_the_receipt(
    sqlite, operator, more, status
):
    block = sessions(sqlite, "al@example.org", "Al@Example.org", "bob")
    operator.stores["store"] = block | {"cross_check": "audit"}
    sqlite.run(more)
    assert operator.erase("al@example.org") == "incomplete"
    assert sqlite.column("SELECT sid FROM chat") == ["Al@Example.org", "bob"]
    with operator.world() as world:
        audit(world, "erasures")
    assert (receipt_of(operator)["status"], receipt_of(operator)["attempt"]) == (status, 2)
    assert sqlite.column("SELECT sid FROM chat") == ["bob"]


def test_an_audit_finds_a_past_erasures_subject_beside_the_mapping(sqlite, operator):
    operator.stores["store"] = sqlite.run(NOTES).store("notes")
    operator.erase()
    # Its id has gone to a bystander, whose child rows are no trace.
    sqlite.run("CREATE TABLE tags(note_id); INSERT INTO tags VALUES (1)")
    with operator.world() as world:
        assert audit(world, "erasures").status == "clean"
        sqlite.run("CREATE TABLE export(user_id); INSERT INTO export VALUES ('alice')")
        assert audit(world, "erasures").kinds == ["erasure_incomplete", "traces_found"]
    assert receipt_of(operator)["status"] == "incomplete"


def test_the_command_prints_each_hit_with_its_ways_out(sqlite, operator, run):
    sqlite.run(
        "CREATE TABLE facts(id INTEGER PRIMARY KEY, user_id); INSERT INTO facts VALUES (1, 'alice')"
    )
    config = write_config(
        operator.folder, {"store": sessions(sqlite, "Alice\x1b[2J", "Alice", "bob")}
    )
    run(f"init --config {config}")
    status, printed, _ = run(f"erase --config {config} --tenant acme --subject alice --yes")
    assert status == 1
    for each in (
        "--alias Alice",
        "--exclude Alice",
        "--exclude-place store=facts",
        "[stores.store-facts]",
    ):
        assert each in printed
    assert "\x1b" not in printed
