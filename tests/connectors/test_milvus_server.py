"""The kind `milvus` on the real server, and on Milvus Lite in server mode."""

import itertools
import struct
from dataclasses import replace

import pytest
from pymilvus import DataType

from stores.contract import Person, PurgePending, StoreError, Swap
from stores.milvus import compaction
from stores.milvus.reading import Reader
from tests.connectors.conformance import AWKWARD, StoreOfRows, summary
from tests.connectors.conformance_snapshots import Snapshots, swaps_between
from tests.connectors.mapped_cross_check import Mapped
from tests.connectors.milvus_snapshots import WholeRows, capture, put_back
from tests.support.inspecting import owners_in, proposed
from tests.support.milvus_collections import Real, Served
from tests.support.milvus_proxy import DENIED, with_snapshots
from tests.support.milvus_server import ROOT_TOKEN, real_milvus
from tests.support.processes import BIN, eventually, free_port, listening
from tests.support.stores import Note, as_contents, notes_of
from tests.support.world import TENANT, by_store, open_world, read_tree

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("milvus")]

NOTES = notes_of("alice", "bob")
ALICE = Person(TENANT, ("alice",))
OWNER_ONLY = {"id": "id", "subject": "user_id", "text": "text"}


@pytest.fixture(scope="module")
def real_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("milvus")
    with real_milvus(authentication=True, folder=folder) as uri:
        yield Real(uri, folder)


@pytest.fixture(scope="module")
def lite_server(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("lite"), free_port()
    command = [BIN / "milvus-lite", "server", "--data-dir", folder / "data", "--host", "127.0.0.1"]
    with listening([*command, "--port", port], port, folder / "log"):
        yield Served(f"http://127.0.0.1:{port}", folder)


@pytest.fixture
def real(real_server):
    """Emptied and not dropped, since a new collection takes seconds to load."""
    yield real_server
    if real_server.exists():
        real_server.call("delete", filter='id != ""', consistency_level="Strong")


@pytest.fixture
def lite(lite_server):
    yield lite_server
    lite_server.remove()


@pytest.fixture(params=["lite", "real"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(autouse=True)
def _short_retries(monkeypatch):
    monkeypatch.setattr(compaction, "RETRY_SECONDS", 1)


class TestLiteServer(StoreOfRows):
    """Milvus Lite does not compact on request, so bytes stay and the verdict must say so."""

    @pytest.fixture
    def store(self, lite):
        return lite

    def test_her_bytes_leave_the_files(self, it, store):
        it.fill(NOTES)
        store.call("flush")
        verdict = it.erase("alice")
        assert (summary(verdict), "not compact" in verdict["detail"]) == (("deleted", 3, 0), True)
        assert store.traces(NOTES) == NOTES

    def test_what_the_stores_own_delete_left_earlier_is_purged(self, it, store):
        it.fill(NOTES)
        store.delete_natively(NOTES[::2])
        assert summary(it.erase("alice")) == ("deleted", 0, 0)


class TestRealServer(StoreOfRows, Mapped):
    """Bytes leave the segments only once garbage collection has run, and stay in the queue."""

    @pytest.fixture
    def store(self, real):
        return real

    def test_her_bytes_leave_the_files(self, it, store):
        notes = notes_of("alice", "bob", each=150, start=1000)
        it.fill(notes)
        store.call("flush")
        assert store.traces(notes) == notes
        verdict = it.erase("alice")
        assert summary(verdict) == ("deleted", 150, 0)
        assert "message queue" in verdict["detail"]
        assert "garbage collection" in verdict["detail"]
        eventually(lambda: store.traces(notes) == notes[1::2])
        queue = read_tree(store.folder / "data" / "rocksmq")
        assert notes[0].trace in queue
        assert struct.pack("<8f", *notes[0].vector) in queue
        assert b"alice" not in read_tree(store.folder / "logs")

    def test_what_the_stores_own_delete_left_earlier_is_purged(self, it, store):
        notes = notes_of("alice", "bob", each=40, start=2000)
        it.fill(notes)
        store.call("flush")
        store.delete_natively(notes[::2])
        assert store.traces(notes) == notes
        assert summary(it.erase("alice")) == ("deleted", 0, 0)
        eventually(lambda: store.traces(notes) == notes[1::2])


class TestSnapshotsOnTheRealServer(WholeRows, Snapshots):
    @pytest.fixture
    def store(self, real):
        return real

    def vectors_of(self, number):
        return {"vector": bytes([number, 0, 255, 128])}

    def add_vectors(self, schema, indexes):
        schema.add_field("vector", DataType.BINARY_VECTOR, dim=32)
        indexes.add_index("vector", index_type="BIN_FLAT", metric_type="HAMMING")

    def test_no_row_is_removed_whose_automatic_key_could_not_be_given_again(self, real):
        store = real.at("automatic")
        store.call("create_collection", dimension=2, auto_id=True)
        store.call("alter_collection_properties", {"allow_insert_auto_id": "true"})  # unheeded
        store.call("insert", [{"vector": [1, 2], "user_id": "alice", "text": "Hello"}])
        [image] = capture(store, fields=OWNER_ONLY).values()
        refused = put_back(store, [Swap(image.id, image, None)], fields=OWNER_ONLY)
        assert "allow_insert_auto_id" in refused[image.id]
        assert len(store.query("id > 0")) == 1
        with (connector := store.connector(fields=OWNER_ONLY)).session():
            assert "snapshots" in [check.name for check in connector.check()]
        store.remove()

    def test_rows_that_share_a_key_are_not_whole_and_are_left(self, real):
        real.fill(NOTES)
        before = capture(real)
        others = [Note(1, TENANT, "bob", "Her key"), Note(2, "globex", "bob", "His key")]
        real.add(others)
        now = capture(real)
        assert [key for key, image in sorted(now.items()) if not image.whole] == [min(now)]
        refused = put_back(real, [Swap(key, image, None) for key, image in now.items()])
        assert sorted(refused) == sorted(map(real.key, others))
        assert real.query('id != ""', "count(*)")[0]["count(*)"] == 4
        real.delete_natively(others)
        assert "not captured whole" in put_back(real, swaps_between({}, now))[min(now)]
        assert put_back(real, swaps_between({}, before)) == {}
        assert real.contents() == as_contents(NOTES)


@pytest.mark.parametrize("level", ["database", "collection"])
def test_a_tenant_is_erased_in_its_own_place_only(server, tmp_path, level):
    places = {}
    for tenant in (TENANT, "ACME"):
        if level == "database":
            server.at(f"t_{tenant}").call("create_database")
        names = ("notes", f"t_{tenant}") if level == "database" else (f"t_{tenant}",)
        places[tenant] = server.at(*names).fill(NOTES)
    config = {level: "t_{tenant}", "fields": OWNER_ONLY, "tenants": [*places]}
    strays = ["absent", "ACME-2", "ACME "]
    stores = {"store": server.config(**config | {"tenants": [*places, *strays]})}
    with open_world(tmp_path, stores) as world:
        verdict = by_store(world.finished(world.erase("alice")))["store"]
        unchecked = [by_store(world.erase("alice", tenant=t))["store"] for t in strays]
    assert summary(verdict) == ("deleted", 3, 0)
    assert "failed" not in verdict["detail"]
    assert [each["state"] for each in unchecked] == ["unchecked"] * 3
    assert "does not exist" in unchecked[0]["detail"]
    assert "cannot be part of a Milvus name" in unchecked[1]["detail"]

    with (connector := server.connector(**config)).session():
        owners = sorted((each.tenant, each.subject) for each in connector.scan())
        connector.delete_tenant(TENANT)
    assert owners == [("ACME", "alice")] * 3 + [("ACME", "bob")] * 3 + [(TENANT, "bob")] * 3
    assert [each.contents() for each in places.values()] == [[], as_contents(NOTES)]
    with (connector := server.connector(**config | {"tenants": [TENANT, "absent"]})).session():
        assert [c.outcome for c in connector.check() if c.name == "delete"] == ["failed"]
        assert list(connector.scan()) == []
    for each in places.values():
        each.remove()


def test_tenants_whose_names_lead_to_one_collection_are_unchecked(server):
    server.fill(NOTES).call("create_alias", "nodes")
    config = {"collection": "{tenant}", "tenants": ["notes", "nodes"], "fields": OWNER_ONLY}
    with (connector := server.connector(**config)).session():
        for tenant in config["tenants"]:
            with pytest.raises(StoreError, match="another tenant's too"):
                connector.delete(Person(tenant, ("alice",)))
    server.at("nodes").call("drop_alias")
    assert server.contents() == as_contents(NOTES)


def test_tenants_that_share_a_partition_key_are_kept_apart(server, erase):
    notes = notes_of("alice", "bob", *((f"tenant{n}", "alice") for n in range(6)), each=1)
    store = server.at("keyed")
    store.partition_key = "tenant_id"
    store.fill(notes)
    assert summary(erase(store.config(), "alice")) == ("deleted", 1, 0)
    assert store.contents() == as_contents(notes[1:])
    store.remove()


def test_rows_that_an_upsert_put_in_the_wrong_partition_are_erased_too(real, erase):
    real = real.at("upserted")
    real.partition_key = "user_id"
    inserted, upserted = notes_of(*"abcd"), notes_of(*"abcd", start=100)
    real.fill(inserted)
    real.call(
        "upsert", [{"id": real.key(n), "vector": n.vector, **real.entity(n)} for n in upserted]
    )
    assert real.contents() == as_contents(inserted + upserted)
    for subject in "abcd":
        assert summary(erase(real.config(purge=False), subject)) == ("deleted", 6, 0)
    assert real.contents() == []

    real.add([NOTES[0], Note(1, TENANT, "bob", "The same key, in his partition")])
    assert summary(erase(real.config(purge=False), "alice")) == ("remaining", 1, 1)
    assert len(real.query('user_id == "bob"', "id")) == 1
    real.remove()


def test_more_rows_than_a_query_returns_are_each_read_once_and_deleted(server):
    notes = notes_of(*["alice"] * 9, "bob", each=1900)
    server.fill(notes[::2]).call("flush")
    server.add(notes[1::2])
    server.add(notes[:60] * 3)  # repeated keys make the server end pages early
    hers = sorted(server.key(note) for note in notes if note.subject == "alice")
    assert len(hers) > 16_384
    with (connector := server.connector()).session():
        assert sorted(record.id for record in connector.find(ALICE)) == hers
        assert sorted(i.id for i in connector.capture(TENANT) if i.subject == "alice") == hers
        connector.delete(ALICE)
    assert server.contents() == as_contents(notes[9::10])


def test_awkward_subjects_in_json_are_matched_exactly(server):
    subjects = [*AWKWARD, "a\nb", "a\tb", "a\rb", "a\\nb", "\\u0041", "A", "\u2028"]
    notes = notes_of(*subjects, each=1)
    server.fill(NOTES[:1])
    for_json = server.at("notes")
    for_json.entity = lambda note: {**server.entity(note), "meta": {"owner": note.subject}}
    for_json.key = lambda note: f"{note.subject}{note.number}"
    for_json.add(notes)
    with (connector := server.connector(fields=OWNER_ONLY | {"subject": "meta.owner"})).session():
        found = [[each.text for each in connector.find(Person(TENANT, (s,)))] for s in subjects]
        connector.delete(Person(TENANT, (*subjects[1:], *map(str, range(100, 200)))))
    assert found == [[note.text] for note in notes]
    assert server.contents() == as_contents([NOTES[0], notes[0]])


def test_a_key_that_two_people_share_costs_no_bystander_his_row(real, erase):
    his = Note(1, TENANT, "bob", "His note, under the key of one of hers")
    real.fill([*NOTES, his, NOTES[2]])
    verdict = erase(real.config(purge=False), "alice")
    assert summary(verdict) == ("remaining", 3, 1)
    assert "same primary keys" in verdict["detail"]
    assert his.text in [row["text"] for row in real.query('user_id == "bob"', "text")]


def test_a_row_without_an_owner_is_not_lost_with_her_row_of_the_same_key(real):
    row = {"id": "shared", "vector": NOTES[0].vector, **real.fill(NOTES).entity(NOTES[0])}
    real.call("insert", [row | {"owner": "alice"}, row])
    connector = real.connector(fields=OWNER_ONLY | {"subject": "owner"})
    with connector.session(), pytest.raises(StoreError, match="same primary keys"):
        connector.delete(ALICE)
    assert real.query('id == "shared"', "count(*)")[0]["count(*)"] == 2


def test_a_held_row_is_not_lost_with_her_free_row_of_the_same_key(real):
    row = {"vector": NOTES[0].vector, **real.fill(NOTES[1:2]).entity(NOTES[0])}
    for origins in (("court", "chat", "chat"), ("chat", "court", "chat")):  # either may be shown
        real.call(
            "insert", [row | {"id": k, "origin": o} for k, o in zip("abc", origins, strict=True)]
        )
    with (connector := real.connector(fields=real.fields | {"source": "origin"})).session():
        connector.delete(Person(TENANT, ("alice",), frozenset({"court"})))
    assert sorted(row["id"] for row in real.query('user_id == "alice"', "id")) == ["a", "b"]


def test_a_row_that_only_lost_her_name_is_read_by_its_key(real):
    real.fill([replace(NOTES[0], subject="anonymous"), NOTES[1]])
    with (connector := real.connector()).session():
        reading = connector.verify(ALICE, [*map(str, range(1000)), real.key(NOTES[0])])
    assert (reading.by_owner, [each.text for each in reading.by_id]) == ([], [NOTES[0].text])


def test_a_row_written_between_a_page_and_its_count_is_read(real, monkeypatch):
    real.fill(NOTES)
    early, whole = [[]], Reader._page
    monkeypatch.setattr(Reader, "_page", lambda *asked: early.pop() if early else whole(*asked))
    with (connector := real.connector()).session():
        assert len(connector.find(ALICE)) == 3


def test_a_record_reads_the_same_every_time(real):
    with (connector := real.fill(NOTES).connector()).session():
        assert len({tuple(connector.find(ALICE)) for _ in range(10)}) == 1


def test_a_scan_shows_every_owner_of_a_key(real):
    notes = notes_of("alice", "bob", each=40)
    owners = [("globex", "alice"), (TENANT, "carol"), (TENANT, "dave")]
    behind = [Note(number, *owner, "The same key") for owner in owners for number in (1, 70)]
    real.fill([*notes, notes[5]]).add(behind)
    with (connector := real.connector()).session():
        scanned = sorted((each.tenant, each.subject, each.text) for each in connector.scan())
    assert scanned == as_contents(notes + behind)
    unowned = real.connector(fields=real.fields | {"subject": "meta.nobody"})
    with unowned.session(), pytest.raises(StoreError, match="without an owner"):
        list(unowned.scan())


def test_the_cross_check_reads_the_rows_behind_a_repeated_key(real, operator):
    operator.stores["store"] = real.config(purge=False)
    for owners in (("Alice", "bob"), ("bob", "Alice")):  # either may be shown
        real.fill([Note(1, TENANT, owner, "The same key") for owner in owners])
        operator.erase()
        assert operator.found() == {("owner", "Alice", "unchecked")}
        real.delete_natively(NOTES[:1])


def test_a_released_collection_is_erased_from_and_left_released(server, erase):
    server.fill(NOTES).call("release_collection")
    verdict = erase(server.config(purge=False), "alice")
    assert (summary(verdict), server.load_states()) == (("deleted", 3, 0), ["NotLoad"])
    server.call("load_collection")
    assert server.contents() == as_contents(NOTES[1::2])


def test_released_partitions_are_read_and_left_released(real):
    store = real.at("parted").fill(NOTES[:2])
    store.call("create_partition", "cold")
    store.add(NOTES[2:], partition_name="cold")
    store.call("release_partitions", ["cold"])
    assert store.contents() == as_contents(NOTES[:2])  # and the server gives no sign of the rest
    with (connector := store.connector()).session():
        assert len(connector.find(ALICE)) == 3
        assert "load" in [check.name for check in connector.check()]
        connector.delete(ALICE)
    assert store.load_states("_default", "cold") == ["Loaded", "NotLoad"]
    store.call("load_partitions", ["cold"])
    assert store.contents() == as_contents(NOTES[1::2])

    with connector.session():
        store.call("release_partitions", ["cold"])
        with pytest.raises(StoreError):
            connector.find(ALICE)
    store.remove()


def test_rows_that_a_page_skips_are_fetched_and_withheld_ones_are_unchecked(
    real, erase, monkeypatch
):
    notes, whole = notes_of("alice", each=250), Reader._page
    real.fill(notes)
    monkeypatch.setattr(Reader, "_page", lambda *arguments: whole(*arguments)[::-2])
    with (connector := real.connector()).session():
        assert sorted(each.id for each in connector.find(ALICE)) == list(map(real.key, notes))
    monkeypatch.setattr(Reader, "_page", lambda *_: [])
    verdict = erase(real.config(), "alice")
    assert (verdict["state"], "does not return" in verdict["detail"]) == ("unchecked", True)


def test_a_slow_compaction_is_pending_and_touches_no_other_collection(real, monkeypatch):
    neighbour = real.at("neighbour").fill(NOTES)
    for store in (neighbour, real.fill(NOTES)):
        store.call("flush")
        store.delete_natively(NOTES[::2])
    ours, theirs = real.segments(), neighbour.segments()
    with monkeypatch.context() as patch:
        patch.setattr(compaction, "WAIT_SECONDS", 0)
        patch.setattr(compaction, "_start", lambda *_: 0)  # a job that has not got anywhere
        with pytest.raises(PurgePending):
            real.connector().purge()
    assert real.connector().purge() == compaction.OUT_OF_REACH
    assert (real.segments() & ours, neighbour.segments()) == (set(), theirs)
    neighbour.remove()


def test_writes_during_a_purge_are_kept_and_leave_it_unconfirmed(real, monkeypatch):
    real.fill(NOTES).delete_natively(NOTES[::2])
    late, numbers, count = [], itertools.count(100), Reader.count

    def write_and_count(*arguments):
        late.extend(notes_of("carol", each=1, start=next(numbers)))
        real.add(late[-1:])
        return count(*arguments)

    monkeypatch.setattr(Reader, "count", write_and_count)
    assert "cannot be confirmed" in real.connector().purge()[0]
    assert real.contents() == as_contents([*NOTES[1::2], *late])


@pytest.mark.parametrize("purge", [False, True])
def test_a_servers_snapshots_are_named(real, erase, purge):
    """Their list is a mock of Milvus 3.0's."""

    def detail(uri):
        verdict = erase(real.config(uri=uri, purge=purge), "alice")
        assert verdict["state"] == "deleted"
        return verdict["detail"]

    real.fill(NOTES)
    snapshots = {("default", real.name): ["before_alice_left", "daily"]}
    with with_snapshots(real.uri, snapshots) as uri:
        named = detail(uri)
        assert ("snapshots (2)" in named, "alice" in named) == (True, False)
        with (connector := real.connector(uri=uri)).session():
            assert {each.name: each.outcome for each in connector.check()}["versions"] == "warning"
        snapshots["default", real.name] = DENIED
        assert "lacks the privilege ListSnapshots" in detail(uri)
        snapshots.clear()
        assert "snapshot" not in detail(uri)
    assert "snapshot" not in detail(real.uri)
    assert real.contents() == as_contents(NOTES[1::2])


def test_an_account_needs_only_the_documented_privileges(real, erase):
    def verdict_with(*privileges, on="notes", saying=""):
        def verdict():
            found = erase(real.config(token="warden:its-password"), "alice")
            return found if saying in found["detail"] else None

        with real.open() as client:
            for privilege in privileges:
                client.grant_privilege("eraser", "Collection", privilege, on)
        return eventually(verdict)  # a grant takes hold some time after it is answered

    real.fill(NOTES)
    with real.open() as client:
        client.create_user("warden", "its-password")
        client.create_role("eraser")
        client.grant_role("warden", "eraser")
    refused = erase(real.config(token="warden:wrong-password"), "alice")
    assert (refused["state"], "password" in refused["detail"]) == ("unchecked", False)
    assert verdict_with()["state"] == "unchecked"
    verdict = verdict_with("ShowPartitions", "Load", "Query", saying="privilege Delete")
    assert (verdict["state"], "privilege Delete" in verdict["detail"]) == ("remaining", True)
    verdict = verdict_with(
        "Delete", "Flush", "GetFlushState", "Compaction", saying="privilege Compaction"
    )
    assert "lacks the privilege Compaction" in verdict["detail"]
    assert "message queue" in verdict_with("Compaction", on="*", saying="message queue")["detail"]
    assert real.contents() == as_contents(NOTES[1::2])
    removals = swaps_between(capture(real), {})
    with pytest.raises(StoreError, match="privilege Insert"):  # so they could not be put back
        put_back(real, removals, token="warden:its-password")
    assert real.contents() == as_contents(NOTES[1::2])


def test_a_server_is_recognised_and_its_block_has_the_login(real):
    real.fill(NOTES)
    blocks, _ = proposed("milvus", real.uri.replace("//", f"//{ROOT_TOKEN}@"))
    [block] = (e for e in blocks if (e.get("database"), e["collection"]) == (None, "notes"))
    assert (block["uri"], block["token"], block["fields"]) == (real.uri, ROOT_TOKEN, real.fields)
    assert owners_in(block) == {"alice", "bob"}
