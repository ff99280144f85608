"""Connects to a Milvus server, or to a Milvus Lite folder."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from pymilvus import MilvusClient, MilvusException

from stores.contract import StoreError
from stores.milvus import lite

CONNECT_SECONDS = 5

# Both libraries log a failed call with its filter, which names the subject.
for _library in ("pymilvus", "pymilvus.milvus_client", "milvus_lite"):
    logging.getLogger(_library).setLevel(logging.CRITICAL + 1)


@contextmanager
def connect(address: Path | str) -> Iterator[MilvusClient]:
    with ExitStack() as stack:
        uri = stack.enter_context(lite.serve(address)) if isinstance(address, Path) else address
        try:
            client = MilvusClient(uri, timeout=CONNECT_SECONDS, dedicated=True)
        except MilvusException:
            raise StoreError("the server cannot be reached, or refused the login") from None
        yield stack.enter_context(closing(client))
