"""What snapshots of a Milvus collection must do, on Milvus Lite and on the server alike."""

import pytest
from pymilvus import DataType, MilvusClient

from stores.contract import StoreError
from stores.milvus.settings import MilvusSettings
from tests.connectors.conformance_snapshots import swaps_between
from tests.support.world import TENANT

RICH = {"collection": "rich", "fields": {"id": "id", "subject": "user_id", "source": "meta.from"}}


def capture(store, **config):
    """The images by id."""
    with (connector := MilvusSettings(**store.config(**config)).connector(store.folder)).session():
        images = list(connector.capture(TENANT))
    assert len({image.id for image in images}) == len(images)
    return {image.id: image for image in images}


def put_back(store, swaps, **config):
    with (connector := MilvusSettings(**store.config(**config)).connector(store.folder)).session():
        return connector.put_back(TENANT, swaps)


class WholeRows:
    """A subclass gives `add_vectors` and `vectors_of`, for the types that its server has."""

    def create(self, client, *, keyed=False, name_length=50):
        schema = MilvusClient.create_schema(enable_dynamic_field=True)
        indexes = MilvusClient.prepare_index_params()
        schema.add_field("id", DataType.INT64, is_primary=True)
        schema.add_field(
            "user_id", DataType.VARCHAR, max_length=name_length, is_partition_key=keyed
        )
        schema.add_field("meta", DataType.JSON)
        for kind in ("BOOL", "INT8", "INT16", "INT32", "FLOAT", "DOUBLE"):
            schema.add_field(f"a_{kind}", DataType[kind])
        schema.add_field(
            "tags", DataType.ARRAY, element_type=DataType.VARCHAR, max_capacity=3, max_length=9
        )
        self.add_vectors(schema, indexes)
        client.drop_collection("rich")
        options = {"num_partitions": 4} if keyed else {}
        client.create_collection("rich", schema=schema, index_params=indexes, **options)

    def row(self, number, subject, **more):
        return {
            "id": number,
            "user_id": subject,
            "meta": {"from": "mail", "z": [1.0, None, 2**62 + 1], "a": {"Zo\u00eb": '"\\'}},
            "a_BOOL": number % 2 == 0,
            "a_INT8": -128,
            "a_INT16": 300,
            "a_INT32": 2**31 - 1,
            "a_FLOAT": 0.1,
            "a_DOUBLE": 0.1,
            "tags": ["", "b"][:number],
            **({"loose": {"n": number}} if number else {}),
            **self.vectors_of(number),
            **more,
        }

    def natively(self, store, **where):
        with store.open() as client:
            client.load_collection("rich")
            found = client.query("rich", consistency_level="Strong", limit=100, **where)
            return sorted(found, key=lambda row: row["id"])

    def test_every_field_returns_and_each_row_to_its_partition(self, store):
        def state():
            return [self.natively(store, partition_names=[p]) for p in ("_default", "cold")]

        with store.open() as client:
            self.create(client)
            client.create_partition("rich", "cold")
            client.insert("rich", [self.row(n, "alice") for n in (0, 1, 2)], partition_name="cold")
            client.insert("rich", [self.row(n, "bob") for n in (3, 4)])
        before, images = state(), capture(store, **RICH)
        assert ([len(each) for each in before], images["0"].source) == ([2, 3], "mail")
        with store.open() as client:
            client.delete("rich", [0, 1, 2, 3])
            client.flush("rich")  # or Milvus Lite forgets the delete of a key that is used again
            client.insert("rich", [self.row(1, "alice", planted=True)], partition_name="cold")
            client.insert("rich", [self.row(2, "alice"), self.row(5, "carol")])
        swaps = swaps_between(capture(store, **RICH), images)
        assert (len(swaps), put_back(store, swaps, **RICH)) == (5, {})
        assert state() == before
        with store.open() as client:
            client.flush("rich")
        assert capture(store, **RICH) == images

        with store.open() as client:
            client.release_collection("rich")
            client.drop_partition("rich", "cold")
        refused = put_back(store, swaps_between({}, images), **RICH)
        assert {key for key, why in refused.items() if "partition" in why} == {"0", "1", "2"}

    def test_a_row_returns_to_where_its_partition_key_finds_it(self, store):
        def state():
            return [self.natively(store, filter=f'user_id == "{each}"') for each in "abcdef"]

        with store.open() as client:
            self.create(client, keyed=True)
            client.insert("rich", [self.row(*each) for each in enumerate("abcdef")])
        before, images = state(), capture(store, **RICH)
        with store.open() as client:
            client.upsert("rich", [self.row(*each, planted=1) for each in enumerate("abcdef")])
        assert put_back(store, swaps_between(capture(store, **RICH), images), **RICH) == {}
        assert (state(), all(before)) == (before, True)

    def test_a_row_that_the_store_refuses_costs_nobody_the_row_that_is_there(self, store):
        with store.open() as client:
            self.create(client)
            client.create_partition("rich", "cold")
            client.insert("rich", [self.row(1, "a long name")], partition_name="cold")
        images = capture(store, **RICH)
        with store.open() as client:
            self.create(client, name_length=3)
            client.create_partition("rich", "cold")
            client.insert("rich", [self.row(1, "bob")])
        before = self.natively(store)
        with pytest.raises(StoreError):
            put_back(store, swaps_between(capture(store, **RICH), images), **RICH)
        assert (self.natively(store), len(before)) == (before, 1)
