"""Preflight, inspection, replay, offboarding, and connectors from other packages."""

import json
import shutil
import tomllib
from datetime import UTC, datetime, timedelta

from control.core.settings.config import load_config
from control.erasures.cases.closing import forget_identifiers
from tests.support.stores import Folder, SqliteTable, as_contents, notes_of
from tests.support.world import TENANT, by_store, open_world, refused, write_config
from tests.test_docs import blocks


def test_a_preflight_tells_a_sound_store_from_a_blind_one(run, tmp_path):
    table = SqliteTable(tmp_path).fill(notes_of("alice"))
    blind = table.config(fields=table.fields | {"subject": "nope"})
    write_config(tmp_path, {"good": table.config(purge=False), "blind": blind})
    run("init")
    status, printed, _ = run("stores check good --json")
    [store] = json.loads(printed)["items"]
    outcomes = {check["name"]: check["outcome"] for check in store["checks"]}
    assert (status, outcomes["see"], outcomes["delete"], outcomes["purge"]) == (
        0,
        "ok",
        "ok",
        "warning",
    )
    assert run("stores check")[0] == 3


def test_a_proposed_block_erases_as_it_stands(run, tmp_path):
    notes = notes_of("alice", "bob")
    table = SqliteTable(tmp_path).fill(notes)
    status, printed, _ = run(
        f"stores inspect --kind sql --address {table.config()['url']} --tenant acme"
    )
    [block] = tomllib.loads(printed)["stores"].values()
    assert (status, block["fields"]) == (0, table.fields)
    (tmp_path / "memwarden.toml").write_text(printed)
    run("init")
    assert run("erase --tenant acme --subject alice --yes")[0] == 0
    assert table.contents() == as_contents(notes[1::2])
    assert run("stores inspect --kind sql --address sqlite:///none.db")[0] == 3


def test_a_replay_erases_again_whoever_is_still_fenced(run, tmp_path):
    notes = notes_of("long-ago", "lately", "came-back", "bob")
    table = SqliteTable(tmp_path).fill(notes)
    shutil.copytree(table.folder, tmp_path / "backup")
    with open_world(tmp_path, {"notes": table.config()}) as world:
        world.erase("long-ago")
        forget_identifiers(world.warden, datetime.now(UTC) + timedelta(999))
        lately = world.erase("lately")["id"]
        world.erase("came-back")
        world.admin.reopen(TENANT, "came-back")
        shutil.rmtree(table.folder)
        shutil.copytree(tmp_path / "backup", table.folder)
        assert table.traces(notes) == notes
        status, _, notice = run("erasures replay --tenant acme --store notes")
        assert (status, world.admin.erasure(TENANT, lately)["attempt"]) == (0, 2)
    assert "1 reopened" in notice
    assert table.traces(notes) == [note for note in notes if note.subject in ("came-back", "bob")]


def test_offboarding_erases_a_tenant_everywhere_and_destroys_its_key(tmp_path, databases):
    notes, tenants = notes_of("alice", "bob", ("acme-corp", "alice")), [TENANT, "acme-corp"]
    table, folder = SqliteTable(tmp_path).fill(notes), Folder(tmp_path).fill(notes)
    with table.open() as db:
        db.execute("INSERT INTO notes VALUES (99, 'acme', NULL, 'About nobody')")
    stores = {"table": table.config(tenants=tenants), "folder": folder.config(tenants=tenants)}
    with open_world(tmp_path, stores, **databases()) as world:
        world.write()
        world.write(subject=None)
        other = world.add_tenant("acme-corp")
        other.write()
        hold, kms_keys = world.hold(subject="bob"), set((world.data_dir / "kms").iterdir())
        with refused(409, "held"):
            world.admin.offboard(TENANT, confirm=TENANT)
        world.release_hold(hold)
        with refused(422, "invalid_request"):
            world.admin.offboard(TENANT, confirm="acme-corp")

        erasure = world.finished(world.admin.offboard(TENANT, confirm=TENANT))
        assert (erasure["status"], erasure["scope"]) == ("complete", "tenant")
        found = {name: store["found"] for name, store in by_store(erasure).items()}
        assert found == {"ledger": 2, "table": 7, "folder": 6}
        assert table.contents() == folder.contents() == as_contents(notes[2::3])
        assert table.traces(notes) == notes[2::3]
        assert (world.count("revisions"), other.texts("tea")) == (1, {"Likes green tea"})
        assert len(kms_keys - set((world.data_dir / "kms").iterdir())) == 1
        assert world.admin.receipt(TENANT, erasure["id"])["signatures"]
        with refused(401, "unauthenticated"):
            world.write()


def test_a_tenant_that_could_not_be_erased_everywhere_keeps_its_key(tmp_path):
    table = SqliteTable(tmp_path)
    with open_world(tmp_path, {"table": table.config()}) as world:
        kms_keys = set((world.data_dir / "kms").iterdir())
        assert (
            world.finished(world.admin.offboard(TENANT, confirm=TENANT))["status"] == "incomplete"
        )
        assert set((world.data_dir / "kms").iterdir()) == kms_keys
        table.fill(notes_of("alice"))
        assert world.finished(world.admin.offboard(TENANT, confirm=TENANT))["status"] == "complete"
        assert set((world.data_dir / "kms").iterdir()) < kms_keys


def test_the_docs_connector_loads_by_its_entry_point_and_erases(tmp_path, monkeypatch):
    package = tmp_path / "site"
    (package / "json_store-1.dist-info").mkdir(parents=True)
    (package / "json_store.py").write_text(blocks("docs/connectors.md", "python")[0])
    [(group, entries)] = tomllib.loads(blocks("docs/connectors.md", "toml")[0])["project"][
        "entry-points"
    ].items()
    lines = [f"[{group}]", *(f"{name} = {target}" for name, target in entries.items())]
    (package / "json_store-1.dist-info/entry_points.txt").write_text("\n".join(lines))
    (package / "json_store-1.dist-info/METADATA").write_text("Name: json-store\nVersion: 1\n")
    monkeypatch.syspath_prepend(package)

    (tmp_path / "rows.json").write_text(
        json.dumps([{"id": 1, "user": "alice"}, {"id": 2, "user": "bob"}])
    )
    block = {"kind": "json", "path": "rows.json", "fields": {"id": "id", "subject": "user"}}
    with open_world(tmp_path, {"rows": {**block, "tenants": [TENANT], "purge": True}}) as world:
        verdict = by_store(world.erase("alice"))["rows"]
    assert (verdict["state"], verdict["found"]) == ("purged", 1)
    assert json.loads((tmp_path / "rows.json").read_text()) == [{"id": 2, "user": "bob"}]
    assert load_config(tmp_path / "memwarden.toml").settings.stores["rows"].kind == "json"


def test_a_store_restored_during_an_offboarding_is_emptied_unless_that_is_called_off(tmp_path):
    notes = notes_of("alice")
    table = SqliteTable(tmp_path).fill(notes)
    with open_world(tmp_path, {"table": table.config()}) as world:
        admin = world.admin
        admin.register_place(TENANT, "crm", kind="manual", instructions="Close the account.")
        erasure = world.finished(admin.offboard(TENANT, confirm=TENANT))
        table.add(notes)
        assert admin.replay_erasures(TENANT, "table")["erasures"] == [erasure["id"]]
        hold = world.hold(subject="bob")
        assert world.finished(erasure)["status"] != "complete"
        assert table.contents() == as_contents(notes)
        world.release_hold(hold)
        assert table.contents() == as_contents([])

        admin.replay_erasures(TENANT, "table")
        hold = world.hold(subject="bob")
        world.local.run_jobs()
        admin.lift(TENANT, admin.kill_switches(TENANT)["items"][0]["id"])
        world.new_agent("again").write()
        table.add(notes)
        world.kill("tenant_writes")  # for some other reason
        world.release_hold(hold)
        assert admin.replay_erasures(TENANT, "table")["erasures"] == []
        with refused(409, "erasure_closed"):
            admin.attest(TENANT, erasure["id"], store="crm", by="Records")
        world.local.run_jobs()
        assert (table.contents(), world.stored_texts()) == (as_contents(notes), {"Likes green tea"})
