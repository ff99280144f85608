import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from control.erasures.cases.closing import forget_identifiers
from erase.receipt import verify
from memwarden import Client
from stores.contract import PurgePending
from stores.sql.sqlite import SqliteStore
from tests.support.processes import eventually, serving
from tests.support.stores import Folder, SqliteTable, as_contents, notes_of
from tests.support.world import PURPOSE, TENANT, by_store, open_world, refused


def receipt(world, erasure):
    envelope = json.dumps(world.admin.receipt(TENANT, erasure["id"])).encode()
    return verify(envelope, world.warden.signing_key.public_key())


def states(erasure):
    return {store["name"]: (store["state"], store["remaining"]) for store in erasure["stores"]}


def test_a_held_person_is_kept_and_hidden_and_her_release_resumes_the_same_erasure(
    tmp_path, databases
):
    notes = notes_of("alice", "bob")
    table, folder = SqliteTable(tmp_path).fill(notes), Folder(tmp_path).fill(notes)
    stores = {"table": table.config(), "folder": folder.config()}
    with open_world(tmp_path, stores, **databases()) as world:
        world.write()
        first, second = world.hold(subject="alice@example.org"), world.hold(subject="alice")
        assert world.texts("tea") == {"Likes green tea"}
        assert states(world.erase("alice", dry_run=True))["table"] == ("held", 3)
        erasure = world.erase("alice", "alice@example.org")
        assert states(erasure) == {
            "ledger": ("held", 1),
            "table": ("held", 3),
            "folder": ("held", 3),
        }
        assert (receipt(world, erasure).status, world.texts("tea")) == ("held", set())
        with refused(409, "erasure_unfinished"):
            world.admin.reopen(TENANT, "alice")

        forget_identifiers(world.warden, datetime.now(UTC) + timedelta(999))
        world.release_hold(second)
        assert table.contents() == folder.contents() == as_contents(notes)
        assert world.stored_texts() == {"Likes green tea"}
        world.release_hold(first)
        assert (receipt(world, erasure).status, receipt(world, erasure).attempt) == ("complete", 2)
        assert table.contents() == folder.contents() == as_contents(notes[1::2])
        assert world.count("revisions") == 0
        assert "alice" not in json.dumps(world.admin.holds(TENANT))


@pytest.mark.parametrize("target", [{"bank": "legal"}, {"source": "evidence"}])
def test_only_what_is_held_stays(world, target):
    world.write("note free")
    world.write("note held", bank="legal", source="evidence")
    hold = world.hold(**target)
    erasure = world.erase("alice")
    assert (erasure["status"], states(erasure)["ledger"]) == ("held", ("held", 1))
    assert (world.stored_texts(), world.texts("note", bank="legal")) == ({"note held"}, set())
    assert world.erase("alice")["id"] == erasure["id"]
    world.release_hold(hold)
    assert (receipt(world, erasure).status, world.count("revisions")) == ("complete", 0)
    world.admin.reopen(TENANT, "alice")


def test_a_held_summary_of_her_stays_hidden_and_goes_on_release(world):
    hers = world.write("note hers")["id"]
    link = world.write("note link", subject=None, kind="agent", parents=[hers])["id"]
    snapshot = world.snapshot()
    world.write("note bobs", subject="bob", kind="agent", parents=[link], bank="legal")
    hold = world.hold(subject="bob")
    erasure = world.erase("alice")
    world.rollback(to=snapshot)
    world.sweep()
    assert (erasure["status"], world.stored_texts()) == ("held", {"note bobs"})
    assert world.texts("note", "bob", bank="legal") == set()
    world.release_hold(hold)
    assert (receipt(world, erasure).status, world.count("revisions")) == ("complete", 0)


def test_a_hold_on_a_source_binds_the_stores_that_map_one(tmp_path):
    notes = notes_of("alice", "bob")
    table = SqliteTable(tmp_path).fill(notes)
    with closing(sqlite3.connect(table.folder / "app.db")) as db, db:
        db.execute("ALTER TABLE notes ADD COLUMN origin")
        db.execute("UPDATE notes SET origin = 'evidence' WHERE id = 1")
    stores = {"table": table.config(fields=table.fields | {"source": "origin"})}
    with open_world(tmp_path, {**stores, "folder": Folder(tmp_path).fill(notes).config()}) as world:
        hold = world.admin.place_hold(TENANT, source="evidence", reason="A lawsuit")
        assert hold["unbound_stores"] == ["folder"]
        assert states(world.erase("alice"))["table"] == ("held", 1)
        assert table.contents() == as_contents([notes[0], *notes[1::2]])
        assert table.traces(notes[::2]) == [notes[0]]
        world.release_hold(hold["id"])
    assert table.traces(notes) == notes[1::2]


@pytest.mark.parametrize("when", ["_survey", "_verify"])
def test_a_hold_that_changes_while_the_erasure_runs_is_heeded(tmp_path, monkeypatch, when):
    notes = notes_of("alice", "bob")
    table = SqliteTable(tmp_path).fill(notes)
    with open_world(tmp_path, {"table": table.config()}) as world:
        holds = [world.hold(subject="alice")] if when == "_verify" else []
        real = getattr(SqliteStore, when)

        def meanwhile(store, person, *saved, **options):
            if when == "_survey":
                world.hold(subject="alice")
            elif holds and world.admin.erasures(TENANT)["items"][0]["stores"][0]["step"] == "done":
                world.admin.release_hold(TENANT, holds.pop())
            return real(store, person, *saved, **options)

        monkeypatch.setattr(SqliteStore, when, meanwhile)
        erasure = world.erase("alice")
    assert erasure["status"] == ("held" if when == "_survey" else "complete")
    assert table.contents() == as_contents(notes if when == "_survey" else notes[1::2])


def test_a_hold_outranks_expiry_withdrawal_and_forgetting(world, days_pass):
    world.retain(
        {"strategy": "ttl", "ttl_days": 1, "category": "brief"},
        on_withdrawal="hard_delete",
        superseded_days=0,
    )
    parent = world.write("note of Bob", subject="bob", category="brief")["id"]
    world.write("note derived", kind="agent", parents=[parent])
    world.write("note expired", category="brief")
    world.write("note superseded", key="k")
    world.write("note withdrawn", key="k")
    world.write("note lapsed", kind="web")
    world.agent.client.forget(world.write("note forgotten")["id"])
    world.admin.declare_purpose(TENANT, PURPOSE, basis="consent")
    world.consent(False)
    hold = world.hold(subject="alice")
    days_pass(30)
    assert world.sweep()["deleted"] == {"ttl": 1}
    assert (len(world.stored_texts()), world.texts("note")) == (6, set())
    world.release_hold(hold)
    world.sweep()
    assert world.count("revisions") == 0


@pytest.fixture
def waiting(tmp_path, monkeypatch):
    """An erasure whose purge had to wait."""

    def wait(_):
        raise PurgePending("a reader is open", seconds=0.01)

    notes = notes_of("alice", "bob")
    table = SqliteTable(tmp_path).fill(notes)
    with open_world(tmp_path, {"table": table.config()}) as world:
        with monkeypatch.context() as patch:
            patch.setattr(SqliteStore, "_purge", wait)
            erasure = world.erase("alice")
        yield world, erasure, table


def test_a_purge_that_must_wait_is_finished_later_and_the_receipt_superseded(waiting):
    world, erasure, table = waiting
    first = by_store(erasure)["table"]
    assert (first["state"], "a reader is open" in first["detail"]) == ("deleted", True)
    later = by_store(world.finished(erasure))["table"]
    assert (later["state"], later["found"], receipt(world, erasure).attempt) == ("purged", 3, 2)
    assert "3 records looked for" in later["detail"]
    assert not table.traces(notes_of("alice", "bob")[::2])


def test_a_later_purge_does_not_erase_a_person_who_came_back(waiting):
    world, erasure, table = waiting
    world.admin.reopen(TENANT, "alice")
    table.add(new := notes_of("alice", start=50))
    assert by_store(world.finished(erasure))["table"]["state"] == "deleted"
    assert set(as_contents(new)) <= set(table.contents())


def test_outside_backups_expire_and_a_manual_step_waits_for_a_name(world):
    def register(name, **entry):
        world.admin.register_place(TENANT, name, **entry)

    register("nightly", kind="backup", retention_days=35)
    register("tape", kind="backup", expires_at="2099-01-31T00:00:00Z")
    register("lapsed", kind="backup", expires_at="2020-01-31T00:00:00Z")
    register("crm", kind="manual", instructions="Delete her contact.")
    erasure = world.erase("alice")
    stores = by_store(erasure)
    assert (erasure["status"], stores["manual:crm"]["state"]) == ("incomplete", "unchecked")
    assert (stores["backup:tape"]["state"], "backup:lapsed" in stores) == ("expiring", False)
    assert "2099-01-31" in stores["backup:tape"]["detail"]
    left = datetime.fromisoformat(stores["backup:nightly"]["until"]) - datetime.now(UTC)
    assert left.days == 34
    with refused(404, "not_found"):
        world.admin.attest(TENANT, erasure["id"], store="ledger", by="The records desk")
    world.admin.attest(TENANT, erasure["id"], store="manual:crm", by="The records desk")
    world.local.run_jobs()
    signed = receipt(world, erasure)
    assert (signed.status, signed.attempt, signed.stores[-1].state) == ("complete", 2, "attested")
    assert signed.stores[-1].detail.startswith("The records desk confirmed")


def test_nobody_is_told_to_delete_a_held_person_by_hand(embedded):
    embedded.admin.register_place(TENANT, "crm", kind="manual", instructions="Delete her contact.")
    hold = embedded.hold(subject="alice")
    erasure = embedded.erase("alice")
    assert (erasure["status"], states(erasure)["manual:crm"]) == ("held", ("held", 0))
    embedded.release_hold(hold)
    step = by_store(embedded.finished(erasure))["manual:crm"]
    assert step["detail"] == "Someone must do this and then attest it: Delete her contact."
    assert step["state"] == "unchecked"


@pytest.mark.slow
def test_a_server_resumes_a_held_erasure_as_soon_as_the_command_releases_it(tmp_path, run):
    with open_world(tmp_path) as world, serving(tmp_path / "memwarden.toml") as url:
        world.write()
        hold = run("holds create --tenant acme --subject alice --reason Lawsuit")[1].strip()
        assert run("erase --tenant acme --subject alice --yes")[0] == 1
        token = world.admin.create_token(TENANT, name="desk", role="privacy")["token"]
        with Client(url, token, timeout=120) as remote:
            remote.release_hold(TENANT, hold)
            [erasure] = remote.erasures(TENANT)["items"]
            assert erasure["attempt"] == 2
            eventually(lambda: remote.erasure(TENANT, erasure["id"])["status"] == "complete")


def test_the_register_takes_what_an_operator_types(embedded, run):
    add = "register add {} --tenant acme --kind {}".format
    assert "already" in run(add("old", "backup --expires-at 2020-01-31T00:00:00Z"))[1]
    run(add("tape", "backup --expires-at 2099-01-31"))
    assert run(add("tape", "backup --expires-at 01/02/2099"))[0] == 2
    run(add("crm", "manual --instructions Delete"))
    assert "is taken" in run(add("crm", "backup --retention-days 3"))[2]
    assert "erasures attest" in run("erase --tenant acme --subject alice --yes")[1]
    [erasure] = embedded.admin.erasures(TENANT)["items"]
    assert by_store(erasure)["backup:tape"]["until"] == "2099-01-31T23:59:59Z"
    assert run(f"erasures attest {erasure['id']} --tenant acme --store crm --by Records")[0] == 0
