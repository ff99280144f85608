"""Locks hold between processes that share nothing but the database."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from control.base import locks
from control.base.db import Database
from control.base.errors import Problem
from control.base.locks import Busy
from control.core import serving_lock as restore_lock
from control.core import subprocess_runner
from control.core.jobs import JOB_LOCK, job_lock, lock_of, tenant_lock
from control.core.transaction import SYSTEM
from control.erasures.cases import runner
from tests.support.processes import eventually
from tests.support.replicas import cut_off, cut_off_all
from tests.support.stores import SqliteTable, notes_of
from tests.support.world import TENANT, open_world

pytestmark = pytest.mark.slow


@pytest.fixture
def table(tmp_path):
    return SqliteTable(tmp_path).fill(notes_of("alice", "bob"))


@pytest.fixture
def world(tmp_path, urls, table):
    with open_world(tmp_path, {"notes": table.config()}, **urls) as world:
        yield world


@pytest.fixture
def is_free(world, urls, tmp_path):
    """Whether a replica with a folder of its own gets the job lock."""
    (folder := tmp_path / "other").mkdir()

    def attempt():
        try:
            with locks.held(data, folder, JOB_LOCK, wait=0):
                return True
        except Busy:
            return False

    with closing(Database(urls["database_url"], folder, folder)) as data:
        yield attempt


def test_a_lock_keeps_out_another_folder_until_it_ends(world, is_free):
    with world.warden.lock("another"):
        assert is_free()
    with job_lock(world.warden):
        assert not is_free()
    assert is_free()


def test_a_tenants_work_keeps_a_restore_out_on_any_machine(world, is_free):
    with tenant_lock(world.warden, TENANT), tenant_lock(world.warden, "globex", wait=0):
        assert not is_free()
    assert is_free()


def test_a_holder_that_lost_its_lock_can_neither_read_nor_write(world, urls, is_free):
    warden = world.warden
    with job_lock(warden), ThreadPoolExecutor() as other_thread:
        cut_off(urls["database_url"], JOB_LOCK)
        assert is_free()
        for transaction in (warden.read(TENANT), warden.write(TENANT, SYSTEM)):
            with pytest.raises(Problem, match="lost its lock"), transaction:
                pass
        with pytest.raises(Problem, match="lost its lock"):
            subprocess_runner.run(warden, runner.has_work)
        assert other_thread.submit(runner.has_work, warden).result() is False
    assert world.erase("alice")["status"] == "complete"


def test_the_next_holder_waits_for_a_write_that_the_last_one_had_begun(world, urls, is_free):
    with job_lock(world.warden):
        with world.warden.write(TENANT, SYSTEM):
            cut_off(urls["database_url"], JOB_LOCK)
            assert not is_free()
        assert is_free()


def test_an_erasure_that_lost_its_lock_deletes_and_signs_nothing_more(world, urls, table):
    def watch(store, step):
        if (store, step) == ("notes", "delete"):
            cut_off(urls["database_url"], lock_of(TENANT))

    with pytest.raises(Problem, match="lost its lock"):
        world.local.erase(TENANT, "alice", watch=watch)
    assert {subject for _, subject, _ in table.contents()} == {"alice", "bob"}
    assert world.count("receipts") == 0
    world.local.run_jobs()
    assert {subject for _, subject, _ in table.contents()} == {"bob"}
    assert world.count("receipts") == 1


def test_a_server_that_lost_its_connections_keeps_a_restore_out_again(world, urls, tmp_path):
    url, config = urls["database_url"], world.warden.config
    (folder := tmp_path / "other").mkdir()
    elsewhere = config.model_copy(update={"data_dir": folder})

    def is_served():
        with closing(Database(url, folder, folder)) as data:
            return restore_lock.is_served_from_elsewhere(elsewhere, data)

    with restore_lock.serving(config, world.warden.data):
        assert is_served()
        cut_off_all(url)
        eventually(is_served)
    assert not is_served()
