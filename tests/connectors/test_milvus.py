import json
import socket
from pathlib import Path

import milvus_lite
import pytest
from pymilvus import DataType, Function, FunctionType, MilvusClient

from stores.contract import Person
from stores.milvus import filters
from stores.milvus.settings import MilvusSettings
from tests.connectors.mapped_cross_check import Mapped
from tests.support.inspecting import owners_in, proposed, unchanged
from tests.support.stores import MilvusJson, MilvusLite, Note, as_contents, notes_of
from tests.support.world import by_store, open_world

NOTES = notes_of("alice", "bob")


class TestCrossCheck(Mapped):
    @pytest.fixture
    def store(self, tmp_path):
        return MilvusLite(tmp_path)


def test_two_roles_on_one_field_do_not_widen_a_filter(tmp_path):
    store = MilvusLite(tmp_path).fill(NOTES)
    keys = [store.key(note) for note in NOTES]

    def opened(**fields):
        return MilvusSettings(**store.config(fields=store.fields | fields)).connector(tmp_path)

    with (connector := opened(tenant="id")).session():
        assert [each.id for each in connector.capture(keys[0], keys[1:])] == []
        assert [each.id for each in connector.capture(keys[0], keys)] == keys[:1]
    # The held rows are bob's. They have the same id as the subject's, and must not shield those.
    with (connector := opened(id="tenant_id", source="user_id")).session():
        connector.delete(Person("acme", ("alice",), frozenset({"bob"})))
    assert store.contents() == as_contents(NOTES[1::2])


def test_any_field_of_a_row_without_an_owner_is_searched(tmp_path, operator, monkeypatch):
    store = MilvusJson(tmp_path).fill(NOTES)
    with store.open() as client:
        stray = {"id": "x", "vector": [0.5] * 8, "meta": {"tenant_id": "acme"}, "by": ["alice"]}
        client.insert("notes", [stray])
    operator.stores["store"] = store.config(purge=False)
    assert operator.state() == "remaining"
    assert [(hit["place"], hit["field"]) for hit in operator.hits] == [("notes", "by")]
    monkeypatch.setattr(filters, "is_known", lambda field: field["name"] != "$meta")
    operator.stores["store"]["fields"] = {"id": "id", "subject": "meta.user_id"}
    assert operator.state() == "unchecked"
    assert operator.found() == {("unreadable", "notes.$meta", "unchecked")}


def test_the_rebuild_keeps_keys_partitions_aliases_and_both_kinds_of_search(tmp_path, erase):
    store, notes = MilvusLite(tmp_path), notes_of("alice", "bob", "carol", each=20)
    schema = MilvusClient.create_schema(auto_id=True, enable_dynamic_field=True)
    schema.add_field("id", DataType.INT64, is_primary=True)
    schema.add_field("vector", DataType.FLOAT_VECTOR, dim=8)
    schema.add_field("user_id", DataType.VARCHAR, max_length=50, is_partition_key=True)
    schema.add_field("text", DataType.VARCHAR, max_length=200, enable_analyzer=True)
    schema.add_field("words", DataType.SPARSE_FLOAT_VECTOR)
    schema.add_function(Function("bm25", FunctionType.BM25, ["text"], ["words"]))
    indexes = MilvusClient.prepare_index_params()
    indexes.add_index("vector", index_type="HNSW", metric_type="COSINE")
    indexes.add_index("words", index_type="SPARSE_INVERTED_INDEX", metric_type="BM25")
    indexes.add_index("user_id", index_type="INVERTED")

    def state(client):
        rows = client.query("alias", filter='user_id != "alice"', output_fields=["*"])
        nearest = client.search("notes", [notes[4].vector], anns_field="vector", limit=1)
        worded = client.search("notes", [notes[5].text[-16:]], anns_field="words", limit=1)
        described = [client.describe_index("notes", i) for i in client.list_indexes("notes")]
        kinds = {each["field_name"]: each["index_type"] for each in described}
        return sorted(map(str, rows)), nearest[0][0]["id"], worded[0][0]["id"], kinds

    with store.open() as client:
        client.create_collection("notes", schema=schema, index_params=indexes)
        client.create_alias("notes", "alias")
        rows = [{"vector": n.vector, **store.entity(n), "extra": {"n": n.number}} for n in notes]
        keys = client.insert("notes", rows)["ids"]
        client.flush("notes")
        before = state(client)

    assert erase(store.config(collection="alias"), "alice")["state"] == "purged"
    with store.open() as client:
        assert state(client) == before
        assert not set(client.insert("notes", rows[1:2])["ids"]) & set(keys)
    assert store.traces(notes[::3]) == []
    assert b"alice" not in store.decoded()


def test_overwritten_and_deleted_rows_stay_dead_and_leave_the_files(tmp_path, erase):
    store = MilvusLite(tmp_path).fill(NOTES)
    revised = [Note(1, "acme", "alice", "Revised by her"), Note(2, "acme", "bob", "Revised by him")]
    store.add(revised)
    store.delete_natively(NOTES[3:4])
    assert erase(store.config(), "alice")["state"] == "purged"
    assert store.contents() == as_contents([revised[1], NOTES[5]])
    assert [note for note in NOTES if note.trace in store.decoded()] == [NOTES[5]]


def test_many_pages_of_ids_that_lie_inside_json_are_all_found(tmp_path, erase):
    class KeyedInJson(MilvusJson):
        def entity(self, note):
            return {**super().entity(note), "ref": note.number}

    notes = notes_of("alice", "bob", each=1100)
    store = KeyedInJson(tmp_path).fill(notes)
    verdict = erase(store.config(fields=store.fields | {"id": "ref"}), "alice")
    assert (verdict["state"], verdict["found"]) == ("purged", 1100)
    assert store.contents() == as_contents(notes[1::2])


def test_a_key_that_two_partitions_share_costs_no_bystander_his_row(tmp_path, erase):
    store = MilvusLite(tmp_path).fill(NOTES[1:2])
    placed = [
        ("b", "k1", NOTES[3]),
        ("a", "k1", NOTES[0]),
        ("a", "k2", NOTES[2]),
        ("b", "k2", NOTES[5]),
    ]
    with store.open() as client:
        for name in "ab":
            client.create_partition("notes", name)
        for partition, key, note in [*placed, ("a", "k3", NOTES[4])]:
            row = {"id": key, "vector": note.vector, **store.entity(note)}
            client.insert("notes", [row], partition_name=partition)
            client.flush("notes")

    assert erase(store.config(), "carol")["state"] == "purged"
    verdict = erase(store.config(), "alice")
    assert (verdict["state"], verdict["found"], verdict["remaining"]) == ("remaining", 3, 2)
    assert "same primary keys" in verdict["detail"]
    with store.open() as client:
        his = client.query("notes", filter='id != ""', partition_names=["b"])
    assert {row["text"] for row in his} == {NOTES[3].text, NOTES[5].text}


def test_a_database_that_another_program_holds_is_unchecked(tmp_path, erase):
    store = MilvusLite(tmp_path).fill(NOTES)
    with store.open():
        verdict = erase(store.config(), "alice")
    assert (verdict["state"], "another program" in verdict["detail"]) == ("unchecked", True)


def test_a_snapshot_is_left_whole_and_rules_out_purged(tmp_path, erase):
    store = MilvusLite(tmp_path).fill(NOTES)
    with milvus_lite.MilvusLite(store.uri) as database:
        database.create_snapshot("notes", "monday")
    verdict = erase(store.config(), "alice")
    assert (verdict["state"], "snapshots" in verdict["detail"]) == ("deleted", True)
    assert store.traces(NOTES) == NOTES


def test_files_of_an_unknown_format_are_not_rewritten(tmp_path, erase):
    store = MilvusLite(tmp_path).fill(NOTES)
    store.delete_natively(NOTES[::2])
    [manifest] = store.folder.rglob("manifest.json")
    manifest.write_text(
        json.dumps(json.loads(manifest.read_text()) | {"manifest_format_version": 3})
    )
    verdict = erase(store.config(), "alice")
    assert (verdict["state"], "file format" in verdict["detail"]) == ("deleted", True)


def test_a_server_that_is_down_is_unchecked(tmp_path, erase):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        uri = f"http://127.0.0.1:{unanswered.getsockname()[1]}"
        verdict = erase(MilvusLite(tmp_path).config(uri=uri, timeout_seconds=0.5), "alice")
    assert (verdict["state"], "cannot be reached" in verdict["detail"]) == ("unchecked", True)


def test_a_collection_with_owners_is_proposed(tmp_path):
    store = MilvusJson(tmp_path).fill(NOTES)
    with store.open() as client:
        client.create_collection("products", dimension=8)
    (Path(store.uri) / "LOCK").unlink()
    with unchanged(tmp_path):
        [block], skipped = proposed("milvus", store.uri)
        assert (block["fields"], owners_in(block)) == (store.fields, {"alice", "bob"})
    assert skipped == {"products": "no field looks like an owner"}
    with store.open() as client:  # the application runs, and has a row in its log alone
        [note] = notes_of("carol", each=1, start=99)
        client.insert("notes", [{"id": "new", "vector": note.vector, **store.entity(note)}])
        with unchanged(tmp_path):
            assert "carol" in owners_in(block)


def test_each_tenants_own_database_in_a_folder_is_purged(tmp_path):
    store, tenants = MilvusLite(tmp_path), ["acme", "globex", "absent", "no-name"]
    notes = notes_of("alice", "bob", ("globex", "alice"))
    with store.open() as client:
        for tenant in tenants[:2]:
            client.create_database(tenant)
            client.use_database(tenant)
            client.create_collection("notes", dimension=8)
            own = [note for note in notes if note.tenant == tenant]
            rows = [{"id": n.number, "vector": n.vector, **store.entity(n)} for n in own]
            client.insert("notes", rows)
            client.flush("notes")
    assert store.traces(notes) == notes
    fields = {"id": "id", "subject": "user_id"}
    config = store.config(database="{tenant}", tenants=tenants, fields=fields)
    with open_world(tmp_path, {"store": config}) as world:
        verdicts = [by_store(world.erase("alice", tenant=t))["store"] for t in ("acme", "absent")]
    assert [(each["state"], each["found"]) for each in verdicts] == [
        ("purged", 3),
        ("unchecked", 0),
    ]
    assert store.traces(notes) == [note for note in notes if note not in notes[::3]]


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"tenants": ["acme", "globex"]}, "exactly one tenant"),
        ({"collection": "notes_{subject}"}, "no placeholder but"),
        ({"uri": "http://root:secret@127.0.0.1:19530"}, "use token and database"),
        ({"uri": "http://127.0.0.1:19530/acme"}, "use token and database"),
    ],
)
def test_settings_that_could_mislead_are_refused(tmp_path, wrong, cause):
    config = MilvusLite(tmp_path).config(fields={"id": "id", "subject": "user_id"})
    with pytest.raises(ValueError, match=cause):
        MilvusSettings(**config | wrong)
