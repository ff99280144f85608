"""`stores-1.tar.xz` is from the last release that remembered no stores. It holds `before.backup`,
then an erasure in acme's store `notes` and a dry run in globex's `drafts`, then the other backups.
"""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.world import by_store, write_config


@pytest.fixture(autouse=True)
def _unpacked_without_its_config(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("stores-1.tar.xz"), tmp_path, filter="data")
    write_config(tmp_path)


def unchecked(run, tenant):
    stores = by_store(json.loads(run(f"erase --tenant {tenant} --subject bob --yes --json")[1]))
    listed = json.loads(run(f"stores list --tenant {tenant} --json")[1])["items"]
    kinds = {name: each["kind"] for name, each in stores.items() if each["state"] == "unchecked"}
    assert kinds == {each["name"]: each["kind"] for each in listed}
    return kinds


def test_an_earlier_installation_learns_its_stores_from_its_erasures(run):
    assert unchecked(run, "acme") == {"notes": "files"}
    assert unchecked(run, "globex") == {"drafts": "files"}


def test_so_does_its_backup_in_new_databases(run, tmp_path, databases):
    for file in (tmp_path / "data").glob("*.db*"):
        file.unlink()
    write_config(tmp_path, **databases())
    for command in ("restore-keys keys.backup", "restore data.backup"):
        assert run(f"backup {command} --yes")[0] == 0
    assert unchecked(run, "globex") == {"drafts": "files"}


def test_what_was_learnt_outlives_a_restore_from_before_those_erasures(run):
    assert run("init")[0] == run("backup restore before.backup --yes")[0] == 0
    assert unchecked(run, "globex") == {"drafts": "files"}


def test_the_earlier_journal_alone_tells_of_a_store(run):
    assert run("backup restore before.backup --yes")[0] == 0
    assert unchecked(run, "acme") == {"notes": "files"}
