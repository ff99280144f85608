"""Fills and reads a collection on a running Milvus server, through the vendor's client."""

import io
import json
from contextlib import closing, contextmanager

from pyarrow import parquet
from pymilvus import DataType, MilvusClient

from stores.milvus.settings import MilvusSettings
from tests.support.milvus_server import ROOT_TOKEN
from tests.support.stores import MilvusLite


class Served(MilvusLite):
    """A collection on a running server, with a strong read of its contents."""

    best, uri, partition_key = "deleted", None, None

    def __init__(self, uri, folder, name="notes", database="default"):
        self.uri, self.folder, self.name, self.database = uri, folder, name, database

    def at(self, name, database="default"):
        return type(self)(self.uri, self.folder, name, database)

    def config(self, **more):
        return super().config(**{"token": ROOT_TOKEN, "collection": self.name, **more})

    def connector(self, **more):
        return MilvusSettings(**self.config(**more)).connector(self.folder)

    @contextmanager
    def open(self):
        client = MilvusClient(self.uri, token=ROOT_TOKEN, db_name=self.database, dedicated=True)
        with closing(client):
            yield client

    def call(self, method, *arguments, **options):
        with self.open() as client:
            return getattr(client, method)(self.name, *arguments, **options)

    def remove(self):
        self.call("drop_collection")

    def exists(self):
        return self.call("has_collection")

    def create(self):
        schema = MilvusClient.create_schema(enable_dynamic_field=True)
        schema.add_field("id", DataType.VARCHAR, is_primary=True, max_length=200)
        schema.add_field("vector", DataType.FLOAT_VECTOR, dim=8)
        for name in ("tenant_id", "user_id", "text"):
            partitioned = name == self.partition_key
            schema.add_field(name, DataType.VARCHAR, max_length=200, is_partition_key=partitioned)
        indexes = MilvusClient.prepare_index_params()
        indexes.add_index("vector", index_type="FLAT", metric_type="L2")
        options = {"num_partitions": 2} if self.partition_key else {}
        self.call("create_collection", schema=schema, index_params=indexes, **options)

    def fill(self, notes):
        if not self.exists():
            self.create()
        self.add(notes)
        return self

    def add(self, notes, **options):
        rows = [{"id": self.key(n), "vector": n.vector, **self.entity(n)} for n in notes]
        self.call("insert", rows, **options)

    def query(self, condition, *fields):
        return self.call("query", condition, output_fields=[*fields], consistency_level="Strong")

    def contents(self):
        rows = self.query('id != ""', "tenant_id", "user_id", "text")
        return sorted((row["tenant_id"], row["user_id"], row["text"]) for row in rows)

    def delete_natively(self, notes):
        self.call("delete", filter=f"id in {json.dumps([self.key(n) for n in notes])}")
        self.call("flush")

    def load_states(self, *partitions):
        return [self.call("get_load_state", name)["state"].name for name in partitions or [""]]


class Real(Served):
    def decoded(self):
        """The collection's segments. Each file wraps Parquet, and may be collected at any time."""
        number, parts = self.call("describe_collection")["collection_id"], []
        for path in self.folder.glob(f"data/insert_log/{number}/*/*/*/*"):
            try:
                raw = path.read_bytes()
            except FileNotFoundError:
                continue
            table = parquet.ParquetFile(io.BytesIO(raw[raw.index(b"PAR1") :])).read()
            parts += [v if type(v) is bytes else str(v).encode() for v in table[0].to_pylist()]
        return b"\n".join(parts)

    def segments(self):
        return {segment.segment_id for segment in self.call("list_persistent_segments")}
