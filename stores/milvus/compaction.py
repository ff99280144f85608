"""Has a server rewrite a collection's segments without their deleted rows.

A job's state cannot say that this is done: a job skips the segments that an earlier one is still
at, and is then complete at once. So the rows in the segments are counted against the live ones.
"""

import time

from pymilvus import MilvusClient
from pymilvus.grpc_gen.milvus_pb2 import ManualCompactionRequest

from stores import deadline
from stores.contract import PurgePending
from stores.milvus.connection import call
from stores.milvus.filters import Schema
from stores.milvus.reading import Reader

WAIT_SECONDS, RETRY_SECONDS = 30, 300
OUT_OF_REACH = [
    "the segments and indexes that compaction replaced, until the server's garbage collection",
    "the server's message queue, until its retention ends",
]


def compact(client: MilvusClient, database: str, schema: Schema, reader: Reader) -> list[str]:
    """Returns what was out of reach."""
    if _dead_rows(client, schema, reader) == 0:
        return OUT_OF_REACH
    job, until = _start(client, database, schema), time.monotonic() + WAIT_SECONDS
    while time.monotonic() < until:
        if client.get_compaction_state(job, timeout=deadline.seconds()) != "Executing":
            break
        time.sleep(0.25)
    dead = _dead_rows(client, schema, reader)
    if dead is None:
        unproven = "the collection's segments, whose compaction cannot be confirmed during writes"
        return [unproven, *OUT_OF_REACH]
    if dead:
        raise PurgePending("the server is still compacting its segments", seconds=RETRY_SECONDS)
    return OUT_OF_REACH


def _dead_rows(client: MilvusClient, schema: Schema, reader: Reader) -> int | None:
    """None if writes meanwhile spoil the count."""
    live = reader.count([])
    client.flush(schema.name, timeout=deadline.seconds())
    segments = client.list_persistent_segments(schema.name, timeout=deadline.seconds())
    stored: int = sum(segment.num_rows for segment in segments)
    return stored - live if stored >= live == reader.count([]) else None


def _start(client: MilvusClient, database: str, schema: Schema) -> int:
    # pymilvus sends only the name, which Milvus 2.3 ignores: it would compact every collection.
    request = ManualCompactionRequest(
        collectionID=schema.collection_id, db_name=database, collection_name=schema.name
    )
    return int(call(client, database, "ManualCompaction", request).compactionID)
