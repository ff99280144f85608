"""Kills the process, for real, before each commit of memwarden's and each write to the store."""

import itertools
import multiprocessing
import os
import shutil
import signal

import pytest
from sqlalchemy import Engine, event

from control.app.local import open_local
from control.core.settings.config import load_config
from control.recovery.store_snapshots import sealing
from stores.sql.snapshots import Snapshots
from tests.recovery.store_snapshots.conftest import START
from tests.support.applications import EVIL, STORE, Memo, Table, attached
from tests.support.world import TENANT

POISON = {n: Memo(f"Poison {n}", subject, EVIL) for n, subject in {1: "alice", 5: "carol"}.items()}
pytestmark = pytest.mark.slow


def call_and_die(config_file, nth, method, arguments, options):
    steps, swap = itertools.count(1), Snapshots.swap

    def step(*_):
        if next(steps) == nth:
            os.kill(os.getpid(), signal.SIGKILL)

    sealing.BATCH_RECORDS = 1
    Snapshots.swap = lambda *arguments: step() or swap(*arguments)
    with open_local(load_config(config_file)) as local:
        event.listen(Engine, "commit", step)
        getattr(local.client(), method)(TENANT, *arguments, **options)


def after_each_kill(tmp_path, app, method, *arguments, **options):
    """Yields the installation as each kill left it."""
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload([__name__])
    folder, pristine = app.folder.parent, tmp_path / "pristine"
    shutil.copytree(folder, pristine)
    for nth in itertools.count(1):
        call = (folder / "memwarden.toml", nth, method, arguments, options)
        victim = processes.Process(target=call_and_die, args=call)
        victim.start()
        victim.join(120)
        if victim.exitcode == 0:
            assert nth > 5
            return
        assert victim.exitcode == -signal.SIGKILL
        with attached(folder, app) as site:
            yield site
        shutil.rmtree(folder)
        shutil.copytree(pristine, folder)


@pytest.fixture
def app(tmp_path):
    (tmp_path / "live").mkdir()
    app = Table(tmp_path / "live").fill(START)
    with attached(tmp_path / "live", app) as site:
        site.snapshot()
    app.put(POISON)
    return app


def test_a_kill_while_records_are_moved_out_loses_none(tmp_path, app):
    order = {"scope": "source", "target": EVIL, "reason": "r", "quarantine": [STORE]}
    for site in after_each_kill(tmp_path, app, "kill", **order):
        site.world.sweep()
        for switch in site.admin.kill_switches(TENANT)["items"]:
            assert app.read().keys() == {2, 3, 4}
            [move] = site.admin.moved_records(TENANT, switch["id"])["items"]
            assert (move["moved"], move["quarantined"]) == (2, 2)
            site.lift(switch)
        assert (app.read(), site.quarantined()) == (START | POISON, [])


def test_a_kill_while_records_go_back_loses_none(tmp_path, app):
    with attached(app.folder.parent, app) as site:
        switch = site.kill()
    for site in after_each_kill(tmp_path, app, "lift", switch["id"]):
        if not site.admin.kill_switches(TENANT)["items"][0]["lifted_at"]:
            site.lift(switch)
        site.world.sweep()
        assert (app.read(), site.quarantined()) == (START | POISON, [])


def test_a_killed_rollback_is_finished_by_its_plan_and_can_be_undone(tmp_path, app):
    with attached(app.folder.parent, app) as site:
        plan = site.roll_back(source=EVIL, dry_run=True)["plan"]
    later = {7: Memo("Written after the kill", "bob")}
    for site in after_each_kill(tmp_path, app, "roll_back_store", STORE, plan=plan):
        app.put(later)
        site.roll_back(plan=plan)
        assert app.read() == START | later
        for each in reversed(site.admin.store_rollbacks(TENANT, STORE)["items"]):
            site.undo(each)
        assert app.read() == START | POISON | later
