"""An installation remembers its tenants' stores, so a config that lacks one cannot hide it."""

import json
from base64 import b64decode

import pytest

from tests.support import backups
from tests.support.audits import audit
from tests.support.backups import DATA, KEYS
from tests.support.processes import memwarden, serving
from tests.support.requests import Desk
from tests.support.stores import SqliteTable, as_contents, notes_of
from tests.support.world import TENANT, by_store, open_world, refused, write_config

site, small = backups.site, backups.small
OTHER = "globex"
NOTES = notes_of("alice", "bob", (OTHER, "alice"))
ERASE = "erase --tenant acme --subject alice --yes --json"


@pytest.fixture
def table(tmp_path):
    return SqliteTable(tmp_path).fill(NOTES)


@pytest.fixture(params=["no config", "other tenants"])
def without(request, site, table):
    """The tenant once had the store `notes`, and the config no longer says so."""
    with site.open(stores={"notes": table.config(tenants=[TENANT, OTHER])}):
        pass
    stores = {"notes": table.config(tenants=[OTHER])} if request.param == "other tenants" else {}
    with site.open(stores=stores) as world:
        yield world
    assert table.contents() == as_contents(NOTES)


def states(world, tenant=TENANT):
    return {each["name"]: each["state"] for each in world.admin.every(world.admin.stores, tenant)}


def store_events(world):
    return [each for each in world.events() if each["action"].startswith("store.")]


def signed(world, erasure):
    payload = world.admin.receipt(TENANT, erasure["id"])["payload"]
    return json.loads(b64decode(payload))["predicate"]


@pytest.mark.slow
def test_an_erasure_without_the_config_is_not_complete(tmp_path, table):
    config = write_config(tmp_path, {"notes": table.config()})
    (elsewhere := tmp_path / "elsewhere").mkdir()
    assert memwarden("init", cwd=tmp_path).returncode == 0
    blind = memwarden(*ERASE.split(), "--data-dir", tmp_path / "data", cwd=elsewhere)
    first = json.loads(blind.stdout)
    notes = by_store(first)["notes"]
    assert (blind.returncode, first["status"], notes["state"]) == (3, "incomplete", "unchecked")
    assert "--config" in notes["detail"]
    assert "`memwarden stores detach`" in notes["detail"]
    assert table.contents() == as_contents(NOTES)

    mended = memwarden(*ERASE.split(), "--config", config, cwd=elsewhere)
    assert (mended.returncode, json.loads(mended.stdout)["id"]) == (0, first["id"])
    assert table.contents() == as_contents(NOTES[1::3] + NOTES[2::3])


def test_a_missing_store_is_unchecked_until_it_is_detached(without):
    assert by_store(without.erase("alice", dry_run=True))["notes"]["state"] == "unchecked"
    first = without.erase("alice")
    assert (signed(without, first)["status"], states(without)) == (
        "incomplete",
        {"notes": "missing"},
    )

    admin = Desk(without).officer("dana", role="admin")
    assert admin.detach_store(TENANT, "notes") == without.admin.detach_store(TENANT, "notes")
    _, event = store_events(without)
    assert (event["action"], event["actor"]) == ("store.detached", "dana")
    assert event["facts"] == {"store": "notes", "kind": "sql"}

    receipt = signed(without, without.erase("alice"))
    notes = by_store(receipt)["notes"]
    assert (receipt["id"], receipt["status"], notes["state"]) == (
        first["id"],
        "complete",
        "attested",
    )
    assert notes["detail"].startswith("An admin (dana) detached this store on ")
    assert notes["detail"].endswith("memwarden did not check it.")
    assert list(by_store(without.erase("bob"))) == ["ledger"]


def test_an_offboarding_keeps_the_key_while_a_store_is_missing(without, site):
    def offboard():
        status = without.finished(without.admin.offboard(TENANT, confirm=TENANT))["status"]
        return status, *site.rows(KEYS, "SELECT state FROM tenant_keys WHERE tenant_id = 'acme'")

    assert offboard() == ("incomplete", ("enabled",))
    without.admin.detach_store(TENANT, "notes")
    assert offboard() == ("complete", ("wiped",))


def test_an_audit_is_unchecked_while_a_store_is_missing(without):
    blind = audit(without)
    assert blind.status == "unchecked"
    assert {each["store"] for each in blind.items if each["kind"] == "unchecked"} == {"notes"}
    without.admin.detach_store(TENANT, "notes")
    assert audit(without).status == "clean"


def test_a_store_that_passed_its_last_audit_is_not_healthy_once_missing(tmp_path, table):
    def health(world):
        return [each["state"] for each in world.admin.store_health(TENANT)["items"]]

    with open_world(tmp_path, {"notes": table.config()}) as world:
        audit(world, "stores")
        assert health(world) == ["passed"]
    with open_world(tmp_path) as world:
        assert health(world) == ["unchecked"]


def test_no_request_is_fulfilled_while_a_store_is_missing(without):
    desk = Desk(without)
    access = desk.open("access")
    assert "--config" in by_store(desk.preview(access))["notes"]["problem"]
    assert "The store notes could not be searched in full." in desk.approve(access)["outstanding"]
    [store] = without.admin.access_export(TENANT, access)["stores"]
    assert (store["name"], store["records"], bool(store["problem"])) == ("notes", [], True)
    for request in (access, desk.carry_out("restrict", "bob"), desk.carry_out("erase")):
        with refused(409, "request_unfinished"):
            desk.close(request)


def test_the_letter_does_not_say_that_a_detached_store_was_erased_from(without):
    desk = Desk(without)
    request = desk.carry_out("erase")
    without.admin.detach_store(TENANT, "notes")
    without.admin.retry_request(TENANT, request)
    without.local.run_jobs()
    assert desk.close(request)["outcome"] == "fulfilled"
    letter = desk.letter(request)
    assert "The store notes: our staff disconnected it, and we did not check" in letter
    assert "by hand" not in letter
    assert "We have erased" not in letter


@pytest.mark.parametrize("detached", [False, True])
def test_an_old_case_deletes_nothing_from_a_store_that_dropped_its_tenant(
    tmp_path, table, detached
):
    with open_world(tmp_path, {"notes": table.config(tenants=[TENANT, OTHER])}) as world:
        hold = world.hold(subject="alice")
        held = world.erase("alice")
    with open_world(tmp_path, {"notes": table.config(tenants=[OTHER])}) as world:
        if detached:
            world.admin.detach_store(TENANT, "notes")
        world.admin.release_hold(TENANT, hold)
        assert world.erase("alice", tenant=OTHER)["status"] == "complete"
        world.local.run_jobs()
        notes = by_store(world.admin.erasure(TENANT, held["id"]))["notes"]
        assert (notes["state"], notes["found"]) == ("attested" if detached else "unchecked", 3)
        assert states(world, OTHER) == {"notes": "attached"}
    assert table.contents() == as_contents(NOTES[0::3] + NOTES[1::3])


@pytest.mark.slow
def test_an_old_offboarding_does_not_empty_a_store_that_is_now_anothers(tmp_path, table):
    whole = {"id": "id", "subject": "user_id"}
    with open_world(tmp_path, {"notes": table.config(fields=whole)}) as world:
        leaving = world.admin.offboard(TENANT, confirm=TENANT)
    write_config(tmp_path, {"notes": table.config(fields=whole, tenants=[OTHER])})
    assert memwarden("erasures", "resume", cwd=tmp_path).returncode == 0
    assert table.contents() == as_contents(NOTES)
    shown = memwarden("erasures", "show", leaving["id"], "--tenant", TENANT, cwd=tmp_path)
    assert (shown.returncode, "is incomplete" in shown.stdout) == (3, True)


def test_a_process_with_the_right_config_takes_the_case_up(tmp_path, table, monkeypatch):
    monkeypatch.setenv("MEMWARDEN_ERASURE_RETRY_SECONDS", "0.01")
    with open_world(tmp_path, {"notes": table.config()}) as right, open_world(tmp_path) as wrong:
        assert right.finished(wrong.erase("alice"))["status"] == "complete"
    assert table.contents() == as_contents(NOTES[1::3] + NOTES[2::3])


def test_only_a_store_that_has_left_the_config_can_be_detached(run, tmp_path, table):
    write_config(tmp_path, {"notes": table.config()})
    run("init --tenant globex")
    status, _, errors = run("stores detach notes --tenant acme")
    assert (status, "out of the config first" in errors) == (2, True)
    write_config(tmp_path)
    assert "missing" in run("stores list --tenant acme")[1]
    for wrong in ("notes --tenant globex", "ledger --tenant acme", "typo --tenant acme"):
        status, _, errors = run(f"stores detach {wrong}")
        assert (status, "no such store" in errors) == (2, True)
    assert run("stores detach notes --tenant acme")[0] == 0
    [store] = json.loads(run("stores list --tenant acme --json")[1])["items"]
    assert (store["kind"], store["state"], store["detached_by"]) == ("sql", "detached", "local")


def test_a_store_is_remembered_once_and_again_if_it_returns(tmp_path, table):
    stores = {"notes": table.config()}
    for config in (stores, stores, None):
        with open_world(tmp_path, config) as world:
            assert len(store_events(world)) == 1
    with open_world(tmp_path) as world:
        world.erase("alice")
        world.admin.detach_store(TENANT, "notes")
        assert world.erase("alice")["status"] == "complete"
    with open_world(tmp_path, stores) as world:
        assert audit(world, "erasures")["data_remains"]["amount"] == 3
    with open_world(tmp_path) as world:
        assert (states(world), len(store_events(world))) == ({"notes": "missing"}, 3)


@pytest.mark.parametrize("line", ["create new.bak", "restore b.bak --yes", "replay"])
def test_the_backup_commands_remember_a_store_too(small, table, line):
    with small.open():
        small.do("create b.bak")
    write_config(small.folder, {"notes": table.config()})
    small.do(line)
    with small.open() as world:
        assert states(world) == {"notes": "missing"}


def test_a_backup_of_data_that_is_behind_does_not_skip_the_journal(small, table, tmp_path):
    with small.open():
        pass
    small.copy_out(DATA, tmp_path / "old")
    with small.open() as world:
        world.hold(subject="alice")
    small.copy_back(DATA, tmp_path / "old")
    write_config(small.folder, {"notes": table.config()})
    small.do("create b.bak")
    assert json.loads(small.command(ERASE)[1])["status"] == "held"
    assert table.contents() == as_contents(NOTES)


def test_remembering_and_detaching_outlive_a_restore(site, table):
    def stores(*names):
        return {name: table.config() for name in names}

    with site.open(stores=stores("gone", "back")):
        site.do("create b.bak")
    with site.open(stores=stores("new") | {"theirs": table.config(tenants=[OTHER])}) as world:
        for name in ("gone", "back"):
            world.admin.detach_store(TENANT, name)
    with site.open(stores=stores("back")):
        pass
    write_config(site.folder, **site.urls)
    site.do("restore b.bak --yes")
    with site.open() as world:
        assert states(world) == {"gone": "detached", "back": "missing", "new": "missing"}
        assert states(world, OTHER) == {"theirs": "missing"}
        assert list(by_store(world.erase("alice"))) == ["ledger", "back", "new"]


def test_a_restore_without_the_config_does_not_restart_an_offboarding(small, table):
    with small.open(stores={"notes": table.config()}):
        small.do("create b.bak")
    with small.open() as world:
        assert (
            world.finished(world.admin.offboard(TENANT, confirm=TENANT))["status"] == "incomplete"
        )
    small.do("restore b.bak --yes")
    write_config(small.folder, {"notes": table.config()})
    assert small.command("erasures resume")[0] == 0
    assert table.contents() == as_contents(NOTES)


@pytest.mark.slow
def test_a_server_remembers_and_detaches(tmp_path, table):
    with serving(write_config(tmp_path, {"notes": table.config()})):
        pass
    with serving(write_config(tmp_path)) as url:
        token = (tmp_path / "data/admin.token").read_text().strip()
        lines = ERASE, "stores detach notes --tenant acme", ERASE
        done = [memwarden(*each.split(), "--url", url, MEMWARDEN_TOKEN=token) for each in lines]
    assert [each.returncode for each in done] == [3, 0, 0]
    assert by_store(json.loads(done[2].stdout))["notes"]["state"] == "attested"
