"""Qdrant's local mode, which is real here, and its server, which is a fake."""

import pickle
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from uuid import UUID

import pytest

from tests.connectors.conformance import Requests, StoreOfRows, StoreWithReadableFiles, summary
from tests.connectors.conformance_snapshots import Snapshots
from tests.connectors.mapped_cross_check import FolderOfCollections, ListsOfOwners, Mapped
from tests.support.audits import audit, passes
from tests.support.inspecting import owners_in, proposed, unchanged
from tests.support.mem0 import QdrantFolder, QdrantServer
from tests.support.stores import as_contents, notes_of
from tests.support.world import TENANT, open_world

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("mem0")]
NOTES = notes_of("alice", "bob")


def sql(store, statement, *values):
    (file,) = store.folder.glob("collection/*/storage.sqlite")
    with closing(sqlite3.connect(file)) as db, db:
        return db.execute(statement, values).fetchall()


class AnyQdrant(Requests, Snapshots, Mapped, ListsOfOwners):
    def test_a_number_is_a_subject_and_a_bystanders_search_still_works(self, store, erase):
        notes = notes_of((TENANT, 42), "42", "042", "bob", each=100)  # more than a page
        store.fill(notes)
        assert summary(erase(store.config(), "42")) == (store.best, 200, 0)
        assert store.nearest(notes[2:4]) == [note.text for note in notes[2:4]]
        assert store.contents() == as_contents(notes[2::4] + notes[3::4])


class TestFolder(AnyQdrant, FolderOfCollections, StoreWithReadableFiles):
    @pytest.fixture
    def store(self, tmp_path, mem0_applications):
        return QdrantFolder(tmp_path, mem0_applications)

    def test_an_open_folder_is_read_but_not_changed(self, store, erase):
        with store.fill(NOTES).open():
            verdict = erase(store.config(), "alice")
            assert erase(store.config(), "carol")["state"] == "purged"
        assert summary(verdict) == ("remaining", 3, 3)
        assert "stop it" in verdict["detail"]
        assert store.contents() == as_contents(NOTES)

    def test_her_vectors_are_searched_for_as_the_file_spells_them(self, it, store, monkeypatch):
        it.fill([type(n)(n.number, n.tenant, n.subject, "") for n in NOTES])
        monkeypatch.setattr(it.connector_class(), "_purge", lambda _: [])
        monkeypatch.setattr(it.connector_class(), "_delete", lambda *_: None)
        it.erase("alice")
        store.delete_natively(NOTES[::2])
        assert summary(it.erase("alice")) == ("remaining", 3, 3)

    def test_ids_and_vectors_that_come_back_without_a_payload_are_found(self, store, tmp_path):
        with open_world(tmp_path, {"store": store.fill(NOTES).config()}) as world:
            assert world.erase("alice")["status"] == "complete"
            with store.open() as qdrant:  # someone else's, under an id that the subject had
                qdrant.add([{"id": 1, "vector": [0.5] * 8}])
            assert passes(world, "erasures")
            with store.open() as qdrant:
                qdrant.add([{"id": note.number, "vector": note.vector} for note in NOTES[::2]])
            assert audit(world, "erasures")["data_came_back"]["amount"] == 3

    def test_a_point_without_an_owner_that_names_the_subject_is_remaining(self, store, operator):
        with store.fill(NOTES).open() as qdrant:
            payload = {"tenant_id": TENANT, "author": {"login": "alice"}}
            qdrant.add([{"id": 9, "vector": [0.5] * 8, "payload": payload}])
        operator.stores["store"] = store.config()
        assert (operator.state(), operator.hits[0]["field"]) == ("remaining", "author.login")
        operator.apply()
        assert operator.erase() == "complete"
        assert store.contents() == as_contents(NOTES[1::2])

    def test_a_collection_that_cannot_be_read_blocks_until_it_is_retained(self, store, operator):
        store.fill(NOTES).add(NOTES[1:2], name="broken")
        (store.folder / "collection/broken/storage.sqlite").write_bytes(b"Not a database" * 100)
        operator.stores["store"] = store.config()
        assert operator.erase() == "incomplete"
        assert operator.found() == {("unreadable", "broken", "unchecked")}
        operator.apply("retain")
        assert operator.erase() == "complete"

    def test_a_stored_pickle_is_never_run(self, store, erase, tmp_path):
        class Touching:
            def __reduce__(self):
                return Path.touch, (tmp_path / "ran",)

        point = SimpleNamespace()
        owner = {"tenant_id": "acme", "who": {"user_id": UUID(int=7)}}  # as old clients stored it
        point.__dict__["__dict__"] = {
            "id": 9,
            "vector": [],
            "payload": {**owner, "text": Touching()},
        }
        sql(store.fill(NOTES), "INSERT INTO points VALUES ('gARLCS4=', ?)", pickle.dumps(point))
        assert summary(erase(store.config(), str(UUID(int=7)))) == ("purged", 1, 0)
        assert not (tmp_path / "ran").exists()
        assert store.contents() == as_contents(NOTES)

    @pytest.mark.parametrize(
        "change",
        [
            "CREATE TABLE payloads(id, payload)",
            "ALTER TABLE points RENAME point TO packed",
            "UPDATE points SET point = x'28b52ffd' WHERE rowid = 1",
        ],
    )
    def test_an_unknown_format_is_unchecked(self, store, erase, change):
        sql(store.fill(NOTES), change)
        verdict = erase(store.config(), "alice")
        assert verdict["state"] == "unchecked"
        assert "not known" in verdict["detail"]


class TestServer(AnyQdrant, StoreOfRows):
    # The fake has no files.
    test_her_bytes_leave_the_files = None
    test_what_the_stores_own_delete_left_earlier_is_purged = None

    @pytest.fixture
    def store(self, tmp_path, mem0_applications):
        return QdrantServer(tmp_path, mem0_applications)

    def fill_unread(self, store, **optimizer):
        """Only one of the bystander's points can be read."""
        with store.fill(NOTES[1:2]).open() as qdrant:
            qdrant.optimize(**optimizer)
        store.add([NOTES[0], *NOTES[2:]], wait=False)
        assert store.contents() == as_contents(NOTES[1:2])

    def catch_up(self, store):
        with store.open() as qdrant:
            qdrant.optimize(max_optimization_threads=1)
        store.add(NOTES[1:2])

    @pytest.mark.parametrize("deferred", [True, False])
    def test_points_that_are_deferred_or_queued_do_not_appear_later(self, store, erase, deferred):
        self.fill_unread(store, prevent_unoptimized=deferred)
        assert summary(erase(store.config(), "alice")) == ("deleted", 3, 0)
        self.catch_up(store)
        assert store.contents() == as_contents(NOTES[1::2])

    def test_points_that_stay_deferred_are_unchecked(self, store, erase):
        self.fill_unread(store, prevent_unoptimized=True, max_optimization_threads=0)
        verdict = erase(store.config(), "alice")
        assert (verdict["state"], "deferred" in verdict["detail"]) == ("unchecked", True)
        self.catch_up(store)
        assert store.contents() == as_contents(NOTES)


def test_a_folder_and_a_server_are_recognised_and_their_collections_proposed(
    tmp_path, mem0_applications
):
    folder = QdrantFolder(tmp_path, mem0_applications).fill(NOTES)
    (folder.folder / ".lock").unlink()
    with unchanged(tmp_path):
        [block], _ = proposed("qdrant", folder.folder.name, tmp_path)
        assert (block["fields"], owners_in(block, tmp_path)) == (folder.fields, {"alice", "bob"})
    server = QdrantServer(tmp_path, mem0_applications).fill(NOTES)
    blocks, _ = proposed("qdrant", server.address["url"])
    [block] = (each for each in blocks if each["collection"] == server.name)
    assert owners_in(block) == {"alice", "bob"}
