"""Milvus 3.0's `ListSnapshots`, after its source, in front of a real server that lacks it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
from pymilvus.grpc_gen.milvus_pb2 import ListSnapshotsRequest, ListSnapshotsResponse

DENIED = "PrivilegeListSnapshots: permission deny to someone"


class _Proxy(grpc.GenericRpcHandler):
    def __init__(self, channel, snapshots):
        self._channel, self._snapshots = channel, snapshots

    def service(self, call):
        def forward(request, context):
            try:
                return self._channel.unary_unary(call.method)(
                    request, metadata=call.invocation_metadata
                )
            except grpc.RpcError as error:
                context.abort(error.code(), error.details())

        is_listing = call.method.endswith("/ListSnapshots")
        return grpc.unary_unary_rpc_method_handler(self._list if is_listing else forward)

    def _list(self, request, context):
        asked = ListSnapshotsRequest.FromString(request)
        names = self._snapshots.get((asked.db_name, asked.collection_name), [])
        if names == DENIED:
            context.abort(grpc.StatusCode.PERMISSION_DENIED, DENIED)
        return ListSnapshotsResponse(snapshots=names).SerializeToString()


@contextmanager
def with_snapshots(uri, snapshots):
    """Yields a URI. `snapshots` has their names, or `DENIED`, by database and collection."""
    with (
        grpc.insecure_channel(uri.removeprefix("http://")) as channel,
        ThreadPoolExecutor(4) as pool,
    ):
        server = grpc.server(pool, [_Proxy(channel, snapshots)])
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            server.stop(None).wait()
