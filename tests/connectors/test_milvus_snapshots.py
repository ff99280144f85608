"""Snapshots of a Milvus Lite folder. Those of the server are in `test_milvus_server`."""

from dataclasses import replace

import pytest
from pymilvus import DataType, Function, FunctionType, MilvusClient

from stores.contract import Image, StoreError, Swap
from stores.milvus import snapshots
from tests.connectors.conformance_snapshots import Snapshots, swaps_between
from tests.connectors.milvus_snapshots import WholeRows, capture, put_back
from tests.support.stores import MilvusLite, as_contents, notes_of

pytestmark = pytest.mark.slow

NOTES = notes_of("alice", "bob", each=1)
OWNER_ONLY = {"fields": {"id": "id", "subject": "user_id", "text": "text"}}


@pytest.fixture
def store(tmp_path):
    return MilvusLite(tmp_path)


class TestFolder(WholeRows, Snapshots):
    def add_vectors(self, schema, indexes):
        schema.add_field("vector", DataType.FLOAT_VECTOR, dim=2)
        schema.add_field("second", DataType.FLOAT_VECTOR, dim=3, nullable=True)
        schema.add_field("sparse", DataType.SPARSE_FLOAT_VECTOR)
        schema.add_field("rank", DataType.INT64, nullable=True)
        schema.add_field("at", DataType.TIMESTAMPTZ, nullable=True)
        schema.add_field("place", DataType.GEOMETRY, nullable=True)
        indexes.add_index("vector", index_type="HNSW", metric_type="COSINE")

    def vectors_of(self, number):
        optional = {"second": [1e-40, -0.0, 3e38], "rank": 0}
        optional |= {"at": "2026-01-02T03:04:05.000006Z", "place": "POINT (1 2)"}
        return {"vector": [0.1, number], "sparse": {7: 0.1, 900 + number: 2.0}} | (
            optional if number % 2 else dict.fromkeys(optional)
        )


def test_automatic_keys_return_and_a_functions_output_is_computed_again(store):
    schema = MilvusClient.create_schema(auto_id=True)
    schema.add_field("id", DataType.INT64, is_primary=True)
    schema.add_field("user_id", DataType.VARCHAR, max_length=50)
    schema.add_field("text", DataType.VARCHAR, max_length=200, enable_analyzer=True)
    schema.add_field("words", DataType.SPARSE_FLOAT_VECTOR)
    schema.add_function(Function("bm25", FunctionType.BM25, ["text"], ["words"]))
    indexes = MilvusClient.prepare_index_params()
    indexes.add_index("words", index_type="SPARSE_INVERTED_INDEX", metric_type="BM25")
    with store.open() as client:
        client.create_collection("notes", schema=schema, index_params=indexes)
        keys = client.insert("notes", [{"user_id": "a", "text": t} for t in ("tea", "ale")])["ids"]
    images = capture(store, **OWNER_ONLY)
    assert put_back(store, swaps_between(images, {}), **OWNER_ONLY) == {}
    assert put_back(store, swaps_between({}, images), **OWNER_ONLY) == {}
    with store.open() as client:
        assert client.search("notes", ["ale"], anns_field="words", limit=1)[0][0]["id"] == keys[1]
        assert client.insert("notes", [{"user_id": "a", "text": "gin"}])["ids"][0] not in keys


def test_an_image_of_the_first_format_is_read_and_one_that_does_not_fit_is_refused(store):
    content = (
        b'milvus-row/1\n{"fields":{"id":["VARCHAR","k"],"tenant_id":["VARCHAR","acme"],'
        b'"text":["VARCHAR","Zo\\u00eb"],"user_id":["VARCHAR","carol"],"vector":["FLOAT_VECTOR(8)",'
        b'{"base64":"AACAPwAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="}]},"partition":"_default"}'
    )
    store.fill(NOTES)
    for old, new, cause in [
        (b"row/1", b"row/2", "format"),
        (b"VECTOR(8)", b"VECTOR(4)", "field vector has changed"),
        (b'"user_id":["VARCHAR","carol"],', b"", "gained the field user_id"),
        (b"acme", b"globex", "another record"),
    ]:
        assert (
            cause in put_back(store, [Swap("k", None, Image("k", content.replace(old, new)))])["k"]
        )
    assert put_back(store, [Swap("k", None, Image("k", content))]) == {}
    assert ("acme", "carol", "Zo\u00eb") in store.contents()


def test_a_key_that_two_partitions_share_is_captured_once_and_left(store):
    store.fill(NOTES)
    with store.open() as client:
        client.create_partition("notes", "other")
        his = replace(NOTES[0], subject="carol")
        row = {"id": store.key(his), "vector": his.vector, **store.entity(his)}
        client.insert("notes", [row], partition_name="other")
    images = capture(store)
    assert [image.whole for _, image in sorted(images.items())] == [False, True]
    assert put_back(store, swaps_between(images, {})) == {row["id"]: snapshots.SHARED_KEY}


def test_a_row_too_large_to_keep_can_be_removed_but_not_put_back(store, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_IMAGE_BYTES", 100)
    store.fill(NOTES)
    image = capture(store)[store.key(NOTES[0])]
    assert put_back(store, [Swap(image.id, image, None)]) == {}
    assert "too large" in put_back(store, [Swap(image.id, None, image)])[image.id]
    assert store.contents() == as_contents(NOTES[1:])


def test_an_id_that_is_not_the_primary_key_rules_out_snapshots(store):
    with pytest.raises(StoreError, match="primary key"):
        capture(store.fill(NOTES), fields=store.fields | {"id": "text"})
