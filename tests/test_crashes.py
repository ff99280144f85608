"""Kills the process at every step of an erasure, and finishes the erasure afterwards."""

import itertools
import multiprocessing
import shutil
import signal

import pytest

from control.erasures.cases import runner
from memwarden import Client
from tests.support import crash
from tests.support.processes import eventually, serving
from tests.support.stores import Folder, MilvusLite, Note, SqliteFts, as_contents, notes_of
from tests.support.world import TENANT, open_world

NOTES = notes_of("alice", "bob")
LATER = [*notes_of("alice", start=20), Note(2, TENANT, "bob", "Revised by him")]


def killed_at(nth, config_file, kinds):
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload([crash.__name__])
    victim = processes.Process(target=crash.erase_and_die, args=(config_file, "alice", kinds, nth))
    victim.start()
    victim.join(120)
    assert victim.exitcode in (0, -signal.SIGKILL)
    return victim.exitcode != 0


@pytest.mark.parametrize(
    ("kind", "steps", "at_least"),
    [
        (SqliteFts, {"commit", "sql"}, 20),
        (MilvusLite, {"file"}, 8),
        (Folder, {"file"}, 8),
    ],
    ids=["ledger and SQLite", "Milvus Lite", "folder"],
)
@pytest.mark.slow
def test_a_kill_at_any_step_loses_no_bystander_and_the_erasure_finishes(
    tmp_path, kind, steps, at_least
):
    folder, pristine = tmp_path / "live", tmp_path / "pristine"
    folder.mkdir()
    store = kind(folder).fill(NOTES)
    store.add(LATER if kind is MilvusLite else LATER[:3])  # a segment that is all but hers alone
    his = [row for row in store.contents() if row[1] == "bob"]
    stores = {"store": store.config()}
    with open_world(folder, stores) as world:
        hers = world.write("note hers")
        world.write("note derived", subject=None, kind="agent", parents=[hers["id"]])
        world.write("note his", subject="bob")
    shutil.copytree(folder, pristine)

    for nth in itertools.count(1):
        if not killed_at(nth, folder / "memwarden.toml", steps):
            break
        # The store's own program may well open it before memwarden runs again.
        as_left = tmp_path / f"as-left-{nth}"
        as_left.mkdir()
        copy = kind(as_left)
        shutil.copytree(store.folder, copy.folder, dirs_exist_ok=True)
        assert [row for row in copy.contents() if row[1] == "bob"] == his, nth

        with open_world(folder, stores) as world:
            assert world.texts("note") == set()
            runner.run_waiting(world.warden)
            [erasure] = world.admin.erasures(TENANT)["items"]
            verdicts = [(each["state"], each["found"]) for each in erasure["stores"]]
            assert verdicts == [("purged", 2), ("purged", 6)], nth
            assert world.admin.receipt(TENANT, erasure["id"])
            assert world.texts("note", subject="bob") == {"note his"}
        assert store.contents() == his
        assert store.traces([*NOTES[::2], *LATER[:3]]) == []
        shutil.rmtree(folder)
        shutil.copytree(pristine, folder)
    assert nth > at_least


@pytest.mark.slow
def test_a_server_finishes_what_a_killed_process_left(tmp_path):
    store = SqliteFts(tmp_path).fill(NOTES)
    with open_world(tmp_path, {"store": store.config()}):
        pass
    assert killed_at(2, tmp_path / "memwarden.toml", {"sql"})
    with (
        serving(tmp_path / "memwarden.toml", MEMWARDEN_ADMIN_TOKEN="first") as url,
        Client(url, "first") as admin,
    ):
        eventually(lambda: admin.erasures(TENANT)["items"][0]["status"] == "complete")
    assert store.contents() == as_contents(NOTES[1::2])
    assert store.traces(NOTES) == NOTES[1::2]
