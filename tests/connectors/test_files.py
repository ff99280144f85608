import os
import pickle

import pytest

from stores.contract import StoreError
from stores.files import FilesSettings
from tests.support.stores import Folder, as_contents, notes_of
from tests.support.world import TENANT

NOTES = notes_of("alice", "bob")


@pytest.fixture
def store(tmp_path):
    return Folder(tmp_path).fill(NOTES)


@pytest.fixture
def outside(tmp_path):
    (tmp_path / "outside/alice").mkdir(parents=True)
    (tmp_path / "outside/alice/file").write_text("precious")
    return tmp_path / "outside"


@pytest.mark.parametrize("subject", ["..", ".", "../acme/bob", "bob/", "bob/.hidden", "/"])
def test_a_subject_that_would_leave_its_folder_touches_nothing(store, erase, subject):
    verdict = erase(store.config(), subject)
    assert (verdict["state"], "nothing was touched" in verdict["detail"]) == ("unchecked", True)
    assert store.contents() == as_contents(NOTES)


def test_an_alias_that_is_left_out_of_a_retry_is_not_erased(store, erase):
    assert erase(store.config(path="typo"), "alice", "bob")["state"] == "unchecked"
    assert erase(store.config(), "alice")["state"] == "purged"
    assert store.contents() == as_contents(NOTES[1::2])


def test_one_unsafe_alias_does_not_spare_the_safe_ones(store, erase):
    verdict = erase(store.config(), "alice", "../bob")
    assert (verdict["state"], verdict["found"]) == ("unchecked", 3)
    assert store.contents() == as_contents(NOTES[1::2])


def test_a_subject_cannot_reach_a_neighbour_through_the_layouts_separator(tmp_path, erase):
    store = Folder(tmp_path)
    for name in ("acme-corp-u1", "acme-u1"):
        (store.folder / name).mkdir()
        (store.folder / name / "note").touch()
    config = store.config(layout="{tenant}-{subject}/")
    assert erase(config, "corp-u1")["state"] == "unchecked"
    assert erase(config, "u1")["state"] == "purged"
    assert os.listdir(store.folder) == ["acme-corp-u1"]


def test_links_in_her_folder_are_removed_and_not_followed(store, outside, erase):
    (store.folder / "acme/alice/file-link").symlink_to(outside / "alice/file")
    (store.folder / "acme/alice/folder-link").symlink_to(outside)
    (store.folder / "acme/alice/neighbour").symlink_to("../bob")
    verdict = erase(store.config(), "alice")
    assert (verdict["state"], "symbolic link" in verdict["detail"]) == ("deleted", True)
    assert (outside / "alice/file").read_text() == "precious"
    assert store.contents() == as_contents(NOTES[1::2])


@pytest.mark.parametrize(("link", "target"), [("acme/alice", "alice"), ("acme", "")])
def test_a_link_on_the_way_to_her_folder_is_unchecked(tmp_path, outside, erase, link, target):
    store = Folder(tmp_path)
    (store.folder / link).parent.mkdir(exist_ok=True)
    (store.folder / link).symlink_to(outside / target)
    assert erase(store.config(), "alice")["state"] == "unchecked"
    assert (outside / "alice/file").read_text() == "precious"


def test_a_second_hard_link_rules_out_purged(store, outside, erase):
    os.link(store.folder / "acme/alice/3.md", outside / "copy")
    assert "hard link" in erase(store.config(), "alice")["detail"]


def test_odd_files_are_erased_without_being_read(store, erase):
    os.mkfifo(store.folder / "acme/alice/pipe")
    (store.folder / "acme/alice/new\nline").touch()
    (store.folder / "acme/alice" / os.fsdecode(b"latin\xe9")).touch()
    verdict = erase(store.config(), "alice")
    assert (verdict["state"], verdict["found"]) == ("purged", 6)
    assert os.listdir(store.folder / "acme") == ["bob"]


@pytest.mark.parametrize(
    "layout",
    ["{subject}/", "users/{subject}/", "{subject}/{tenant}/", "{tenant}/user-{subject}/",
     "{tenant}/{subject}/memories/"],
)  # fmt: skip
def test_a_wrong_layout_is_never_taken_for_a_clean_folder(store, erase, layout):
    assert erase(store.config(layout=layout), "alice")["state"] in ("unchecked", "remaining")
    assert store.contents() == as_contents(NOTES)


@pytest.mark.parametrize(
    ("files", "state"),
    [
        (["user_alice/a", "user_bob/a"], "unchecked"),
        (["alice.memory.json", "bob/a"], "remaining"),
        (["bob/alice.md"], "unchecked"),
        (["alice-smith/a", "bob/about-alice.md"], "purged"),
    ],
)
def test_her_name_inside_another_is_a_doubt_only_where_the_layout_seems_wrong(
    tmp_path, erase, files, state
):
    store = Folder(tmp_path)
    for path in (store.folder / "acme" / name for name in files):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    assert erase(store.config(), "alice")["state"] == state


def test_a_tenant_spelt_otherwise_on_disk_is_unchecked(store, erase):
    (store.folder / "acme").rename(store.folder / "ACME")
    assert erase(store.config(), "alice")["state"] == "unchecked"


def test_a_folder_is_inspected(store, tmp_path):
    store.add(notes_of(("globex", "carol")))
    proposal = {"path": "Folder", "layout": "{tenant}/{subject}/"}
    assert FilesSettings.propose("Folder", tmp_path) == [proposal]
    with pytest.raises(StoreError, match="does not exist"):
        FilesSettings.propose("typo", tmp_path)


def test_a_tenants_files_that_have_no_subject_go_with_it(store, outside, tmp_path):
    (store.folder / "acme/export.csv").touch()
    (store.folder / "acme/link").symlink_to(outside)
    (store.folder / "readme").touch()
    with (connector := FilesSettings(**store.config()).connector(tmp_path)).session():
        connector.delete_tenant("acme")
    assert sorted(path.name for path in store.folder.rglob("*")) == ["acme", "readme"]
    assert (outside / "alice/file").read_text() == "precious"


@pytest.mark.parametrize(
    ("folder", "paths", "layouts"),
    [
        ("users", "alice/notes.md README.md", ["{subject}/"]),
        ("memories", "alice.md bob.md bob/a.txt", ["{subject}.md", "{subject}/"]),
        ("notes", "alice@example.org.json", ["{subject}.json"]),
        ("data", "user_1/a.txt user_2/a.txt", ["user_{subject}/"]),
        ("users", "alice.md bob.md jane_long.md default.md", ["{subject}.md"]),
        ("users", "alice/a.md bob/upload.html carol/a.md", ["{subject}/"]),
        ("data", "user_1.json user_2.json config.json", ["user_{subject}.json"]),
        ("data", "alice@example.org_history.json", ["{subject}_history.json"]),
        ("users", "a.md b.md a_notes.md b_notes.md", ["{subject}_notes.md", "{subject}.md"]),
        ("memory", "architecture.md debugging.md", []),
        ("profiles", "dev.yaml prod.yaml", []),
        ("notes", "monday.md shopping.md", []),
        ("memories", "preferences.md coffee.md", []),
        ("memories", "3f2b8c1e-7a4d-4e9b-b6c5-0d1e2f3a4b5c.json", []),
        ("app/users", "billing/views.py signup/a.md", []),
        ("docs/users", "sso.md", []),
        ("node_modules/a/users", "alice.json", []),
        ("store", "lodash@4.17.21/a.md logo@2x.dark/a.md", []),
    ],
)
def test_only_a_folder_of_peoples_files_is_recognised(tmp_path, folder, paths, layouts):
    for path in (tmp_path / folder / each for each in paths.split()):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("tea")
    assert not FilesSettings.recognises(".", tmp_path)
    assert FilesSettings.recognises(folder, tmp_path) == bool(layouts)
    if layouts:
        assert [each["layout"] for each in FilesSettings.propose(folder, tmp_path)] == layouts


def test_files_are_peoples_if_each_is_named_after_the_one_user_in_it(tmp_path):
    for name in ("alice", "bob"):
        (tmp_path / f"{name}.json").write_text(f'{{"user_id": "{name}"}}')
    assert FilesSettings.propose(".", tmp_path) == [{"path": ".", "layout": "{subject}.json"}]
    (tmp_path / "bob.json").write_text('[{"user_id": "bob"}, {"user_id": "alice"}]')
    assert not FilesSettings.recognises(".", tmp_path)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize(("protocol", "subject"), [(0, "u7"), (2, 42), (4, "u7")])
def test_a_pickle_that_names_her_is_remaining_and_is_never_loaded(store, erase, protocol, subject):
    rows = [{"user_id": "bob"}, Trap(str(store.folder / "loaded")), {"user_id": subject}]
    (store.folder / "index.pkl").write_bytes(pickle.dumps(rows, protocol))
    verdict = erase(store.config(), str(subject))
    assert verdict["state"] == "remaining"
    assert "index.pkl" in [each["place"] for each in verdict["hits"]]
    assert not (store.folder / "loaded").exists()


def test_a_damaged_pickle_is_searched_as_bytes(store, erase):
    (store.folder / "index.pkl").write_bytes(b"\x80\x04\x8e" + b"\x7f" * 8 + b"\0alice\0")
    assert erase(store.config(), "alice")["state"] == "remaining"


def test_a_watched_folder_is_never_changed_and_an_id_that_fits_no_owner_proves_nothing(
    tmp_path, erase
):
    (folder := tmp_path / "index").mkdir()
    (folder / "index.faiss").write_bytes(b"IxF2")
    (folder / "index.pkl").write_bytes(pickle.dumps([{"user_id": "u-1001"}]))
    [block] = FilesSettings.propose("index", tmp_path)
    config = {**block, "kind": "files", "tenants": [TENANT]}
    assert erase(config, "alice@example.org")["state"] == "unchecked"
    store = FilesSettings(**config).connector(tmp_path)
    with store.session(), pytest.raises(StoreError, match="only watched"):
        store.delete_tenant(TENANT)
    assert len(list(folder.iterdir())) == 2
