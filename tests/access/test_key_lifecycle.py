"""Rotating, disabling and destroying a tenant's key, on the local KMS."""

import itertools
import json
import re
import shutil
import signal
import threading
import time
from contextlib import suppress
from types import SimpleNamespace

import pytest
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from structlog.testing import capture_logs

from control.access.tenant_keys import lifecycle
from control.access.tenant_keys.status import shredding_remark
from control.app.local import open_local
from control.app.sweep import sweep
from control.app.workers import scheduler
from control.base.errors import Problem, SetupError
from control.core.keys.models import journal
from control.core.settings.config import load_config
from control.core.transaction import SYSTEM
from control.erasures.cases import runner, stalls
from control.erasures.governed import tenant_key
from memwarden import Client
from tests.support import key_processes
from tests.support.kms import copy_key_store, key_in_copy, query
from tests.support.processes import ROOT, eventually
from tests.support.world import PLACE, TENANT, open_world, read_tree, refused, write_config


def key_events(world):
    return [each["action"] for each in world.events() if each["action"].startswith("key.")]


def journalled(world):
    with world.warden.key_store.database.read() as connection:
        kinds = connection.scalars(select(journal.c.kind).order_by(journal.c.seq)).all()
    return [kind.removeprefix("tenant_key_") for kind in kinds if kind.startswith("tenant_key_")]


def test_a_rotation_keeps_memories_fences_switches_and_other_tenants(world, monkeypatch):
    monkeypatch.setattr("control.access.tenant_keys.changes._KEYS_PER_STATEMENT", 2)
    subjects = ["alice", "bob", "carol", "dan", "erin"]
    for subject in subjects:
        world.write(f"tea of {subject}", subject=subject)
    world.write("tea of a bad source", source="bad")
    world.kill("source", "bad")
    world.erase("zoe")
    other = world.add_tenant("globex")
    other.write("Likes tea")
    before, others = world.admin.key(TENANT), world.admin.key("globex")

    after = world.admin.rotate_key(TENANT)

    assert (after["state"], after["key_id"] != before["key_id"]) == ("enabled", True)
    assert [(k["key_id"], k["state"]) for k in after["retired"]] == [
        (before["key_id"], "destroyed")
    ]
    assert not (world.data_dir / "kms" / before["key_id"]).exists()
    for subject in subjects:
        assert world.texts("tea", subject=subject) == {f"tea of {subject}"}
    with refused(403, "subject_erased"):
        world.write(subject="zoe")
    assert (world.admin.key("globex"), other.texts("tea")) == (others, {"Likes tea"})
    assert key_events(world) == ["key.rotation_ordered", "key.rotated", "key.retired"]
    assert journalled(world) == ["created", "created", "rotated"]


def test_an_old_copy_of_the_key_store_is_useless_after_a_rotation(embedded, tmp_path):
    embedded.write()
    keys = embedded.data_dir / "keys.db"
    copy = copy_key_store(embedded, tmp_path / "copy.db")
    hers = key_in_copy(embedded, copy, "alice")
    embedded.write(subject="bob")
    embedded.erase("alice")
    assert key_in_copy(embedded, copy, "alice") == hers  # the erasure alone does not reach it
    old = query(keys, "SELECT wrapped FROM tenant_keys UNION SELECT wrapped FROM data_keys")
    assert all(blob in read_tree(embedded.data_dir) for (blob,) in old)

    embedded.admin.rotate_key(TENANT)

    with pytest.raises(Problem, match="key is missing"):
        key_in_copy(embedded, copy, "alice")
    assert not any(blob in read_tree(embedded.data_dir) for (blob,) in old)
    assert embedded.events()[-1]["facts"]["key_store_scrubbed"] is True
    with embedded.warden.read(TENANT) as tx:
        assert shredding_remark(tx).endswith("until the tenant's key is next rotated.")


def test_a_read_that_began_before_a_rotation_goes_on_after_it(world):
    world.write()
    with world.warden.read(TENANT) as tx:
        owner = tx.keys.subject_owner("alice")
        world.admin.rotate_key(TENANT)
        assert tx.keys.find(owner)


def test_a_rotation_between_reading_the_row_and_asking_the_kms_fails_no_request(
    embedded, monkeypatch
):
    embedded.write()
    store = embedded.warden.key_store
    stale = [store.row(TENANT)]
    embedded.admin.rotate_key(TENANT)
    store._cache.clear()
    monkeypatch.setattr(store, "row", lambda t, row=store.row: stale.pop() if stale else row(t))
    assert embedded.texts("tea")
    assert not stale


def test_a_writer_that_lost_its_lock_saves_no_key_under_the_old_tenant_key(world):
    with world.warden.read(TENANT) as tx:
        tx.keys.find_or_create("bank:late")
        world.admin.rotate_key(TENANT)
        with pytest.raises(Problem, match="just changed"):
            tx.keys.flush()


def test_of_two_rotations_at_once_one_is_refused_and_leaves_no_key(embedded, monkeypatch):
    embedded.write()
    kms = embedded.warden.key_store.kms.named("local")

    def overtaken():
        monkeypatch.undo()
        embedded.admin.rotate_key(TENANT)
        return kms.create_key()

    monkeypatch.setattr(kms, "create_key", overtaken)
    with refused(409, "key_changed"):
        embedded.admin.rotate_key(TENANT)
    assert embedded.texts("tea")
    assert len(list((embedded.data_dir / "kms").iterdir())) == 2  # its own, and the signing key's


@pytest.mark.slow
def test_another_process_goes_on_making_subject_keys_through_rotations(world, tmp_path):
    processes = key_processes.processes()
    written, stop = processes.Value("i", 0), processes.Event()
    arguments = (tmp_path / "memwarden.toml", world.agent.token, written, stop)
    writer = processes.Process(target=key_processes.write_new_subjects, args=arguments)
    writer.start()
    try:
        for _ in range(8):
            seen = written.value
            eventually(lambda seen=seen: written.value > seen + 1 or not writer.is_alive(), 300)
            world.admin.rotate_key(TENANT)
    finally:
        stop.set()
        writer.join(120)
    assert writer.exitcode == 0
    for number in range(written.value):
        assert world.texts("tea", subject=f"u{number}") == {"Likes tea"}


@pytest.mark.slow
@pytest.mark.parametrize("change", ["rotate", "destroy"])
def test_a_kill_at_any_step_of_a_key_change_loses_nothing_and_it_is_finished(tmp_path, change):
    folder, pristine = tmp_path / "live", tmp_path / "pristine"
    folder.mkdir()
    with open_world(folder) as world:
        world.write("tea")
        other = world.add_tenant("globex")
        other.write("coffee")
        old = world.admin.key(TENANT)["key_id"]
    shutil.copytree(folder, pristine)

    for nth in itertools.count(1):
        arguments = (folder / "memwarden.toml", change, nth)
        victim = key_processes.processes().Process(
            target=key_processes.change_and_die, args=arguments
        )
        victim.start()
        victim.join(300)
        if victim.exitcode == 0:
            break
        assert victim.exitcode == -signal.SIGKILL
        with open_local(load_config(folder / "memwarden.toml")) as local:
            admin, old_file = local.client(), folder / "data/kms" / old
            left = admin.key(TENANT)
            said = {each["state"] for each in left["retired"]} | {left["state"]}
            assert not ("destroyed" in said and old_file.exists()), nth
            lifecycle.finish(local.warden, TENANT)
            assert old_file.exists() == (not left["retired"]), nth
            if change == "rotate" or not left["retired"]:
                assert texts(local, world.agent.token) == {"tea"}, nth
            if left["retired"]:
                actions = [each["action"] for each in admin.every(admin.audit_events, TENANT)]
                assert "key.retired" in actions, nth
                assert any(action.endswith("_ordered") for action in actions), nth
            assert texts(local, other.token) == {"coffee"}, nth
        shutil.rmtree(folder)
        shutil.copytree(pristine, folder)
    assert nth > 7


def texts(local, token):
    found = Client(token=token, transport=local).recall(**PLACE, query="tea coffee")
    return {memory["text"] for memory in found["memories"]}


def test_a_disable_holds_at_once_where_the_key_is_cached_and_an_enable_undoes_it(world, tmp_path):
    world.write()
    receipt = world.erase("zoe")["id"]
    with open_local(load_config(tmp_path / "memwarden.toml")) as elsewhere:
        assert elsewhere.client().disable_key(TENANT)["state"] == "disabled"
        for attempt in (world.write, lambda: world.recall("tea"), lambda: world.erase("alice")):
            with refused(503, "key_unavailable"):
                attempt()
        with refused(409, "key_disabled"):
            world.admin.rotate_key(TENANT)
        assert world.admin.receipt(TENANT, receipt)["signatures"]
        assert elsewhere.client().enable_key(TENANT)["state"] == "enabled"
    assert world.texts("tea")
    assert key_events(world) == ["key.disabled", "key.enabled"]
    assert journalled(world) == ["created", "disabled", "enabled"]


def test_a_destroyed_key_leaves_nothing_but_the_evidence(world):
    world.write()
    erasure, key_id = world.erase("zoe")["id"], world.admin.key(TENANT)["key_id"]
    with refused(422, "invalid_request"):
        world.admin.destroy_key(TENANT, confirm="acme ")
    assert world.texts("tea")

    assert world.admin.destroy_key(TENANT, confirm=TENANT)["state"] == "destroyed"

    assert not (world.data_dir / "kms" / key_id).exists()
    with world.warden.key_store.database.read() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM data_keys").scalar() == 0
    for attempt in (world.write, lambda: world.recall("tea")):
        with refused(503, "key_unavailable"):
            attempt()
    for change in (world.admin.enable_key, world.admin.disable_key, world.admin.rotate_key):
        with refused(409, "key_removed"):
            change(TENANT)
    assert world.admin.receipt(TENANT, erasure)["signatures"]
    assert key_events(world) == ["key.destruction_ordered", "key.removed", "key.retired"]
    assert journalled(world) == ["created", "removed"]
    assert world.admin.destroy_key(TENANT, confirm=TENANT)["state"] == "destroyed"


def test_a_hold_outranks_the_destruction_of_a_key_but_not_its_rotation(embedded):
    embedded.write()
    hold = embedded.admin.place_hold(TENANT, subject="bob", reason="A dispute")
    with refused(409, "held"):
        embedded.admin.destroy_key(TENANT, confirm=TENANT)
    assert embedded.admin.rotate_key(TENANT)["retired"][0]["state"] == "destroyed"
    assert embedded.texts("tea")
    embedded.admin.release_hold(TENANT, hold["id"])
    assert embedded.admin.destroy_key(TENANT, confirm=TENANT)["state"] == "destroyed"


def test_a_key_change_whose_event_cannot_be_written_is_not_made(embedded):
    embedded.write()
    before = embedded.admin.key(TENANT)
    fail = "CREATE TRIGGER full BEFORE INSERT ON audit_events BEGIN SELECT RAISE(FAIL, ''); END"
    query(embedded.data_dir / "memwarden.db", fail)
    for change in (lifecycle.disable, tenant_key.destroy):
        with pytest.raises(IntegrityError):
            change(embedded.warden, TENANT, SYSTEM)
    assert embedded.admin.key(TENANT) == before


@pytest.mark.parametrize("stop", [lifecycle.disable, tenant_key.destroy])
def test_a_stopped_key_holds_up_no_other_tenants_start_erasure_or_sweep(
    tmp_path, stop, monkeypatch
):
    with open_world(tmp_path) as world:
        world.write()
        world.admin.start_erasure(TENANT, "alice")
        other = world.add_tenant("globex")
        other.write()
        stop(world.warden, TENANT, SYSTEM)
    with open_local(load_config(tmp_path / "memwarden.toml")) as local:
        admin = local.client()
        opened = admin.start_erasure("globex", "alice")
        runner.run_waiting(local.warden)
        assert admin.erasure("globex", opened["id"])["status"] == "complete"
        assert admin.erasures(TENANT)["items"][0]["status"] != "complete"
        swept = []
        monkeypatch.setattr(scheduler, "sweep", lambda *args: swept.append((sweep(*args), args[1])))
        scheduler.sweep_all(local.warden, threading.Event())
        assert swept[-1][1] == "globex"


def test_a_disable_in_the_middle_of_an_erasure_only_delays_it_and_others(embedded):
    admin, other = embedded.admin, embedded.add_tenant("globex")
    embedded.write()
    other.write()
    ids = {tenant: admin.start_erasure(tenant, "alice")["id"] for tenant in (TENANT, "globex")}
    with suppress(Problem):  # a worker logs it, and comes back
        runner.run_waiting(embedded.warden, watch=lambda *_: admin.disable_key(TENANT))
    runner.run_waiting(embedded.warden)
    assert admin.erasure("globex", ids["globex"])["status"] == "complete"
    assert admin.erasure(TENANT, ids[TENANT])["status"] != "complete"
    admin.enable_key(TENANT)
    runner.run_waiting(embedded.warden)
    assert embedded.erase("alice")["status"] == "complete"
    assert embedded.count("revisions") == 0


def test_an_erasure_waits_for_a_disabled_key_without_keeping_a_worker_busy(embedded, run):
    embedded.write()
    show = f"erasures show {embedded.admin.start_erasure(TENANT, 'alice')['id']} --tenant acme"
    embedded.admin.disable_key(TENANT)
    with capture_logs() as logged:
        assert not any(runner.has_work(embedded.warden) for _ in range(3))
    assert [each["event"] for each in logged] == ["erasure must wait"]
    assert "once the tenant's key is enabled" in run(show)[1]
    run("keys enable --tenant acme")
    assert (run(show)[0], embedded.count("revisions")) == (0, 0)


def test_a_kms_that_refuses_is_asked_about_a_waiting_erasure_once_in_a_pause(embedded, monkeypatch):
    embedded.admin.start_erasure(TENANT, "alice")
    file = embedded.data_dir / "kms" / embedded.admin.key(TENANT)["key_id"]
    aside = file.rename(embedded.data_dir / "aside")
    embedded.warden.key_store._cache.clear()
    assert not runner.has_work(embedded.warden)
    aside.rename(file)
    assert not runner.has_work(embedded.warden)
    monkeypatch.setattr(stalls, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + 15))
    assert runner.has_work(embedded.warden)


def test_an_erasure_whose_tenant_key_is_destroyed_ends_incomplete(embedded):
    opened = embedded.admin.start_erasure(TENANT, "alice")
    embedded.admin.destroy_key(TENANT, confirm=TENANT)
    assert embedded.finished(opened)["status"] == "incomplete"
    assert not runner.has_work(embedded.warden)


def test_a_key_store_of_the_first_version_opens_and_rotates(tmp_path):
    with open_world(tmp_path) as world:
        world.write()
    for statement in (
        "ALTER TABLE tenant_keys DROP COLUMN state",
        "ALTER TABLE tenant_keys DROP COLUMN origin",
        "ALTER TABLE signing_keys DROP COLUMN earlier",
        "DROP INDEX ix_data_keys_value",
        "ALTER TABLE data_keys DROP COLUMN value_hash",
        "ALTER TABLE data_keys DROP COLUMN sealed_name",
        "DROP INDEX ix_journal_about",
        "DROP INDEX ix_journal_kind",
        "ALTER TABLE journal DROP COLUMN about",
        "DROP TABLE retired_keys",
        "DROP TABLE key_links",
        "UPDATE alembic_version SET version_num = 'keys_0001'",
    ):
        query(tmp_path / "data/keys.db", statement)
    with open_world(tmp_path) as world:
        assert world.admin.rotate_key(TENANT)["state"] == "enabled"
        assert world.texts("tea")


def test_a_choice_of_key_that_cannot_be_met_creates_no_tenant(embedded):
    for choice in ({"provider": "unknown"}, {"provider": "local", "key_id": "../keys.db"}):
        with refused(422, "invalid_request"):
            embedded.admin.create_tenant_with_key("globex", **choice)
    with refused(422, "invalid_request"):
        embedded.admin.rotate_key(TENANT, key_id="no-provider")
    with refused(404, "not_found"):
        embedded.admin.key("globex")


@pytest.mark.parametrize(
    ("kms", "cause"),
    [
        ({"default": "eu"}, "default must be one of: local"),
        ({"aws": {"local": {}}}, "name of its own"),
        ({"aws": {"eu": {"waiting_days": 6}}}, "waiting_days"),
        ({"vault": {"v": {"url": "https://vault.example"}}}, "token or token_file"),
        ({"cache_seconds": 86400}, "cache_seconds"),
    ],
)
def test_an_unclear_kms_block_is_refused(tmp_path, kms, cause):
    with pytest.raises(SetupError, match=cause):
        load_config(write_config(tmp_path, kms=kms))


def test_the_documented_config_is_valid_and_takes_its_token_from_a_variable(tmp_path, monkeypatch):
    [example] = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/keys.md").read_text(), re.DOTALL)
    (tmp_path / "c.toml").write_text(example)
    monkeypatch.setenv("MEMWARDEN_KMS__VAULT__IN_HOUSE__TOKEN", "2024")
    kms = load_config(tmp_path / "c.toml").settings.kms
    assert (kms.default, kms.vault["in-house"].token.get_secret_value()) == ("eu", "2024")


def test_the_commands_take_a_key_through_its_life(run):
    run("init")
    assert ": enabled." in run("keys create --tenant acme --provider local")[1]
    status, printed, warned = run("keys rotate --tenant acme")
    assert (status, "destroyed" in printed, "Back up" in warned) == (0, True, True)
    assert ": disabled." in run("keys disable --tenant acme")[1]
    assert ": enabled." in run("keys enable --tenant acme")[1]
    assert run("keys destroy --tenant acme --confirm globex")[0] == 2
    assert run("keys destroy --tenant acme --confirm acme")[0] == 0
    assert json.loads(run("keys show --tenant acme --json")[1])["state"] == "destroyed"
