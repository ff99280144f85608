"""From Milvus 3.0 a server keeps snapshots of its own, and restores deleted rows with them."""

import grpc  # type: ignore[import-untyped]
from pymilvus import MilvusException
from pymilvus.grpc_gen.milvus_pb2 import ListSnapshotsRequest

from stores.milvus.connection import Call, explain


def places(call: Call, database: str, collection: str) -> list[str]:
    """Snapshots are counted and not named, since a name may be personal."""
    request = ListSnapshotsRequest(db_name=database, collection_name=collection)
    try:
        count = len(call("ListSnapshots", request).snapshots)
    except (grpc.RpcError, MilvusException) as error:
        if isinstance(error, grpc.RpcError) and error.code() == grpc.StatusCode.UNIMPLEMENTED:
            return []
        cause = explain(error) or "the server failed the request"
        return [f"any snapshots of the collection, which could not be listed ({cause})"]
    return [f"the collection's snapshots ({count:,})"] if count else []
