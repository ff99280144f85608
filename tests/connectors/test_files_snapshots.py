import os
from dataclasses import replace

import pytest

from stores import file_images
from stores.contract import MAX_IMAGE_BYTES, StoreError, Swap
from stores.files import FilesSettings
from tests.connectors.conformance_snapshots import SnapshotsOfFiles
from tests.support.stores import Folder
from tests.support.world import TENANT

NOTE = "acme/alice/note.md"


@pytest.fixture
def store(tmp_path):
    return Folder(tmp_path)


class TestConformance(SnapshotsOfFiles):
    pass


@pytest.fixture
def root(store):
    (store.folder / "acme/alice").mkdir(parents=True)
    (store.folder / NOTE).write_text("good")
    return store.folder


@pytest.fixture
def files(store, root):
    with (connector := FilesSettings(**store.config()).connector(root)).session():
        yield connector


def images(files):
    return {image.id: image for image in files.capture(TENANT)}


def test_bytes_modes_and_folders_come_back(files, root):
    (root / "acme/index.bin").write_bytes(b"\xff\x00")
    (root / "readme").touch()
    (root / NOTE).chmod(0o640)
    (root / "acme").chmod(0o750)
    before = images(files)
    assert {each.id: (each.subject, each.text) for each in before.values()} == {
        NOTE: ("alice", "good"),
        "acme/index.bin": (None, None),
    }
    assert files.with_text(before["acme/index.bin"], "text") is None
    for path in before:
        (root / path).unlink()
    (root / "acme/alice").rmdir()
    assert files.put_back(TENANT, [Swap(path, None, each) for path, each in before.items()]) == {}
    assert (root / "acme/index.bin").read_bytes() == b"\xff\x00"
    assert [(root / path).stat().st_mode & 0o777 for path in (NOTE, "acme/alice")] == [0o640, 0o750]


def test_without_a_tenant_in_the_layout_files_at_the_root_are_captured(store, root):
    (root / "acme/MEMORY.md").touch()
    config = store.config(path=str(root / "acme"), layout="{subject}/")
    with (files := FilesSettings(**config).connector(root)).session():
        assert images(files).keys() == {"MEMORY.md", "alice/note.md"}


@pytest.mark.parametrize(
    "path", ["acme/../x", "acme/alice/../../../x", "/x", "acme//x", "acme/alice/", "x", "acme/\0"]
)
def test_an_id_cannot_lead_out_of_the_tenants_folder(files, root, path):
    image, everything = images(files)[NOTE], sorted(root.parent.rglob("*"))
    assert "outside" in files.put_back(TENANT, [Swap(path, None, replace(image, id=path))])[path]
    assert (list(files.capture(TENANT, [path])), sorted(root.parent.rglob("*"))) == ([], everything)


def test_a_link_is_replaced_or_refused_and_never_followed(files, root, tmp_path):
    good, outside = images(files)[NOTE], tmp_path / "outside"
    outside.mkdir()
    (outside / "note.md").write_text("precious")
    (root / NOTE).unlink()
    (root / NOTE).symlink_to(outside / "note.md")
    link = images(files)[NOTE]
    assert (link.text, b"precious" in link.content) == (None, False)
    assert files.put_back(TENANT, [Swap(NOTE, link, good)]) == {}
    (root / "acme/alice").rename(root / "acme/moved")
    (root / "acme/alice").symlink_to(outside)
    assert "link" in files.put_back(TENANT, [Swap(NOTE, None, good)])[NOTE]
    assert [each.read_text() for each in outside.iterdir()] == ["precious"]
    (root / "acme").rename(root / "elsewhere")
    (root / "acme").symlink_to("elsewhere")
    with pytest.raises(StoreError, match="link"):
        images(files)


def test_what_is_too_large_or_no_file_shows_changes_and_can_only_be_removed(files, root):
    os.mkfifo(root / "acme/alice/pipe")
    os.truncate(root / NOTE, MAX_IMAGE_BYTES + 2)
    before = images(files)
    assert [(each.whole, len(each.content) < 200) for each in before.values()] == [
        (False, True)
    ] * 2
    with (root / NOTE).open("r+b") as file:
        file.seek(MAX_IMAGE_BYTES + 1)
        file.write(b"!")
    now = images(files)[NOTE]
    assert "too large" in files.put_back(TENANT, [Swap(NOTE, now, before[NOTE])])[NOTE]
    assert files.put_back(TENANT, [Swap(NOTE, now, None)]) == {}
    assert os.listdir(root / "acme/alice") == ["pipe"]


def test_a_write_made_while_the_draft_is_written_is_kept(files, root, monkeypatch):
    image = images(files)[NOTE]
    monkeypatch.setattr(file_images, "adopt", lambda *_: (root / NOTE).write_text("later"))
    assert NOTE in files.put_back(TENANT, [Swap(NOTE, image, files.with_text(image, "other"))])
    assert [each.read_text() for each in (root / "acme/alice").iterdir()] == ["later"]


def test_a_crash_before_the_rename_leaves_the_file_and_a_retry_clears_the_draft(
    files, root, monkeypatch
):
    image = images(files)[NOTE]
    swaps = [Swap(NOTE, image, files.with_text(image, "other"))]
    with monkeypatch.context() as patch:
        for name in ("rename", "unlink"):
            patch.setattr(os, name, lambda *_, **__: None)
        files.put_back(TENANT, swaps)
    assert ((root / NOTE).read_text(), len(os.listdir(root / "acme/alice"))) == ("good", 2)
    assert files.put_back(TENANT, swaps) == {}
    assert [each.read_text() for each in (root / "acme/alice").iterdir()] == ["other"]
