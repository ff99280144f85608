"""The real Chroma, as a folder and as a server."""

import errno
import fcntl
import itertools
import shutil
import sqlite3
import struct
from contextlib import closing

import numpy
import pytest

from stores.contract import Person, StoreError
from stores.json_api import Api
from tests.connectors.conformance import Requests, StoreOfRows, StoreWithReadableFiles, summary
from tests.connectors.conformance_snapshots import Snapshots, Snapshotted, swaps_between
from tests.connectors.mapped_cross_check import FolderOfCollections, ListsOfOwners, Mapped
from tests.support.inspecting import keyed, owners_in, proposed, unchanged
from tests.support.killed_connector import killed_at
from tests.support.mem0 import ChromaFolder, ChromaServer
from tests.support.stores import as_contents, notes_of
from tests.support.world import TENANT, read_tree

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("mem0")]
NOTES = notes_of("alice", "bob")
EVERYTHING = ["metadatas", "documents", "embeddings"]


def sql(store, statement):
    with closing(sqlite3.connect(store.folder / "chroma.sqlite3")) as db, db:
        return db.execute(statement).fetchall()


def in_index_files(store, vectors):
    """How many of them are there, at any length: a cosine index keeps only the direction."""
    content = b"".join(path.read_bytes() for path in store.folder.glob("*/*.bin"))
    with numpy.errstate(all="ignore"):
        floats = numpy.frombuffer(content[: len(content) // 4 * 4], "<f4").astype(float)
        windows = numpy.lib.stride_tricks.sliding_window_view(numpy.append(floats, [0] * 8), 8)
        units = windows / numpy.linalg.norm(windows, axis=1, keepdims=True)
        return sum((units @ v / numpy.linalg.norm(v) > 1 - 1e-9).any() for v in vectors)


def whole(store):
    with store.open() as chroma:
        found = chroma.get(include=EVERYTHING)
    return dict(zip(found["ids"], zip(*map(found.get, EVERYTHING), strict=True), strict=True))


class AnyChroma(Requests, Snapshots, Mapped, ListsOfOwners):
    def test_a_number_is_a_subject_and_a_bystanders_search_still_works(self, store, erase):
        notes = notes_of((TENANT, 42), "42", "042", "bob", each=130)  # more than a page
        store.fill(notes)
        assert summary(erase(store.config(), "42")) == (store.best, 260, 0)
        assert store.nearest(notes[2:4]) == [note.text for note in notes[2:4]]
        assert store.contents() == as_contents(notes[2::4] + notes[3::4])

    def test_a_record_is_put_back_whole_and_each_search_finds_it(self, store, tmp_path):
        store.add(NOTES, metadata={"hnsw:space": "cosine"})
        it, before = Snapshotted(store, tmp_path), whole(store)
        images = it.capture()
        with store.open() as chroma:
            poison = {"documents": ["poison"], "metadatas": [{"new": 1.5, "ok": None}]}
            chroma.update(["n'1"], embeddings=[[1.0] * 8], **poison)
        swaps = swaps_between(it.capture(), images)
        assert [it.put_back(swaps), it.put_back(swaps)] == [{}, {}]
        metadata, text, vector = whole(store)["n'1"]
        assert (metadata, text, pytest.approx(vector)) == before["n'1"]
        assert store.nearest(NOTES[:1]) == [text]
        with store.open() as chroma:
            assert chroma.get(where_document={"$contains": text[-10:]})["ids"] == ["n'1"]


class TestFolder(AnyChroma, FolderOfCollections, StoreWithReadableFiles):
    @pytest.fixture
    def store(self, tmp_path, mem0_applications):
        return ChromaFolder(tmp_path, mem0_applications)

    @pytest.mark.parametrize("space", ["l2", "cosine", "ip"])
    def test_her_vectors_ids_and_trigrams_leave_a_saved_index(self, store, erase, space):
        hers = [type(n)(n.number, n.tenant, "alice", f"ΩΨΦ {n.text}") for n in notes_of("alice")]
        his = notes_of("bob", each=1100, start=1000)
        store.add(hers + his[:1050], metadata={"hnsw:space": space})
        store.add(his[1050:])  # these are only in the queue
        with store.open() as chroma:
            chroma.update(["n'1000"], embeddings=[[0.5] * 8])
            chroma.delete(ids=["n'1", "n'1001"])
        before = {id_: each for id_, each in whole(store).items() if each[0]["user_id"] == "bob"}

        def residue():
            trigrams = sql(store, "SELECT block FROM embedding_fulltext_search_data")
            return (
                in_index_files(store, [note.vector for note in hers]),
                sum(b"\x03\0\0\0n'%d" % n in read_tree(store.folder) for n in (1, 2, 3)),
                any("ψφ".encode() in block for (block,) in trigrams),
            )

        assert residue() == (3, 3, True)
        assert summary(erase(store.config(), "alice")) == ("purged", 2, 0)
        assert (residue(), store.traces(hers)) == ((0, 0, False), [])
        after = whole(store)
        assert after.keys() == before.keys()
        assert all(after[id_][:2] == before[id_][:2] for id_ in before)
        numpy.testing.assert_allclose(*([e[i][2] for i in before] for e in (after, before)), 1e-5)
        assert (residue(), store.traces(hers)) == ((0, 0, False), [])  # as Chroma rebuilt it
        store.add(later := notes_of("carol", each=1, start=5000))
        if space != "ip":  # under which a vector need not be its own nearest
            assert store.nearest([his[5], his[-1], *later]) == [
                his[5].text,
                his[-1].text,
                later[0].text,
            ]

    def test_a_kill_at_any_step_loses_no_bystander_and_the_purge_finishes(self, it, store):
        hers, his = notes_of("alice"), notes_of("bob", each=12, start=10)
        store.add(hers + his[:9], metadata={"hnsw:sync_threshold": 10, "hnsw:batch_size": 10})
        store.add(his[9:])
        assert any(store.folder.glob("*/index_metadata.pickle"))
        pristine, connector = shutil.copytree(store.folder, it.folder / "pristine"), it.connector()
        for nth in itertools.count(1):
            if not killed_at(nth, store.config(), "alice"):
                break
            assert store.nearest(his) == [note.text for note in his], nth
            with connector.session():
                connector.delete(Person(TENANT, ("alice",)))
            assert (connector.purge(), store.traces(hers + his)) == ([], his), nth
            shutil.rmtree(store.folder)
            shutil.copytree(pristine, store.folder)
        assert nth > 20

    def test_a_collection_that_was_emptied_can_be_searched_and_filled(self, store, erase):
        assert erase(store.fill(NOTES[::2]).config(), "alice")["state"] == "purged"
        with store.open() as chroma:
            assert chroma.query([NOTES[0].vector])["ids"] == [[]]
        assert store.fill(NOTES[1:2]).nearest(NOTES[1:2]) == [NOTES[1].text]

    def test_a_dropped_collection_is_purged_and_a_live_copy_is_remaining(self, store, erase):
        store.fill(NOTES)
        store.add(NOTES[:2], name="copy")
        store.add(old := notes_of("alice", each=1001, start=100), name="old")
        with store.open("old") as chroma:
            chroma.drop()
        assert store.traces(old)
        verdict = erase(store.config(), "alice")
        assert (summary(verdict), store.traces(old)) == (("remaining", 3, 1), [])
        assert "collection copy" in verdict["detail"]
        with store.open("copy") as chroma:
            assert chroma.query([NOTES[1].vector], n_results=1)["documents"] == [[NOTES[1].text]]

    def test_other_databases_of_the_folder_are_read_unless_they_are_a_tenants(
        self, store, operator
    ):
        store.fill(NOTES)
        for database in ("globex", "staging"):
            with store.open("notes", database=database) as chroma:
                owner = {"owner": "alice", "tenant_id": TENANT}
                chroma.add(ids=["1"], embeddings=[[1.0] * 8], metadatas=[owner])
        operator.stores["store"] = store.config(tenants=[TENANT, "globex"])
        operator.erase()
        assert operator.found() == {("value", "default_tenant/staging/notes", "remaining")}
        operator.apply()
        assert operator.erase() == "complete"
        for database, count in (("globex", 1), ("staging", 0)):
            with store.open("notes", database=database) as chroma:
                assert chroma.count() == count

    def test_an_open_folder_is_read_but_not_changed(self, store, erase):
        with store.fill(NOTES).open() as chroma:
            verdict = erase(store.config(assume_stopped=True), "alice")
            assert chroma.count() == 6
        assert summary(verdict) == ("remaining", 3, 3)
        assert "stop it" in verdict["detail"]

    def test_where_the_system_cannot_tell_the_operator_must_say(self, store, erase, monkeypatch):
        def without_leases(file, command, *more, real=fcntl.fcntl):
            if command == fcntl.F_SETLEASE:
                raise OSError(errno.EINVAL, "Invalid argument")
            return real(file, command, *more)

        monkeypatch.setattr(fcntl, "fcntl", without_leases)
        assert "assume_stopped" in erase(store.fill(NOTES).config(), "alice")["detail"]
        assert store.contents() == as_contents(NOTES)
        assert erase(store.config(assume_stopped=True), "alice")["state"] == "purged"

    def test_writes_that_chroma_has_yet_to_apply_are_not_overlooked(self, store, erase):
        store.fill(NOTES[:1])
        (file := store.folder / "chroma.sqlite3").with_name("before").write_bytes(file.read_bytes())
        store.add(NOTES[1:])
        file.rename(file.with_name("after")), file.with_name("before").rename(file)
        with closing(sqlite3.connect(file)) as db, db:  # as if it was killed after queueing them
            db.execute("ATTACH ? AS after", [str(file.with_name("after"))])
            db.execute(
                "INSERT OR IGNORE INTO embeddings_queue SELECT * FROM after.embeddings_queue"
            )
        file.with_name("after").unlink()
        assert erase(store.config(), "bob")["state"] == "unchecked"
        assert store.contents() == as_contents(NOTES)
        assert summary(erase(store.config(), "bob")) == ("purged", 3, 0)

    def test_an_index_that_lacks_a_bystanders_vector_is_not_rebuilt(self, store, erase):
        sql(store.fill(NOTES), "UPDATE embeddings_queue SET id = 'x' WHERE seq_id = 2")
        verdict = erase(store.config(), "alice")
        assert verdict["state"] == "deleted"
        assert "cannot be found" in verdict["detail"]
        assert struct.pack("<8f", *NOTES[1].vector) in read_tree(store.folder)

    @pytest.mark.parametrize(
        "change",
        [
            "INSERT INTO migrations VALUES ('metadb', 7, '', '', '')",
            "CREATE TABLE sparse_index(id, terms)",
            "UPDATE segments SET type = 'spann' WHERE scope = 'VECTOR'",
        ],
    )
    def test_an_unknown_version_is_unchecked_and_untouched(self, store, erase, change):
        sql(store.fill(NOTES), change)
        before, verdict = read_tree(store.folder), erase(store.config(), "alice")
        assert (verdict["state"], read_tree(store.folder)) == ("unchecked", before)
        assert "not known" in verdict["detail"]


class TestServer(AnyChroma, StoreOfRows):
    # These need its folder.
    test_her_bytes_leave_the_files = None
    test_what_the_stores_own_delete_left_earlier_is_purged = None

    @pytest.fixture
    def store(self, tmp_path, mem0_applications):
        return ChromaServer(tmp_path, mem0_applications)

    def test_her_bytes_stay_and_the_verdict_says_so(self, store, erase):
        verdict = erase(store.fill(NOTES).config(), "alice")
        assert verdict["state"] == "deleted"
        assert "attach its folder" in verdict["detail"]
        assert NOTES[0].trace in read_tree(store.applications.chroma_folder)

    def test_a_server_from_before_lists_is_erased_from(self, store, erase, monkeypatch):
        """Its refusal is a mock."""

        def call(api, *path, real=Api.call, **options):
            if "$contains" in str(options.get("body")):
                raise StoreError("the server failed a request (HTTP 400)")
            return real(api, *path, **options)

        monkeypatch.setattr(Api, "call", call)
        assert summary(erase(store.fill(NOTES).config(), "alice")) == ("deleted", 3, 0)
        assert store.contents() == as_contents(NOTES[1::2])


def test_a_folder_and_a_server_are_recognised_and_their_collections_proposed(
    tmp_path, mem0_applications
):
    folder = ChromaFolder(tmp_path, mem0_applications).fill(NOTES)
    with unchanged(tmp_path):
        [block], _ = proposed("chroma", folder.folder.name, tmp_path)
        assert (block["fields"], owners_in(block, tmp_path)) == (folder.fields, {"alice", "bob"})
    server = ChromaServer(tmp_path, mem0_applications).fill(NOTES)
    blocks, _ = proposed("chroma", keyed(server.address["url"], "its-key"))
    [block] = (each for each in blocks if each["collection"] == server.name)
    assert (block["api_key"], owners_in(block)) == ("its-key", {"alice", "bob"})
