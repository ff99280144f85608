"""Each client gives up on a server that takes the connection and never answers."""

import socket

import pytest

from tests.support.stores import FIELDS
from tests.support.world import TENANT, by_store, open_world

HTTP = "http://127.0.0.1:{}"
MAPPED = {"fields": FIELDS}
BLOCKS = {
    "sql": {"url": "postgresql://app@127.0.0.1:{}/app", "table": "notes", **MAPPED},
    "redis": {"url": "redis://127.0.0.1:{}", "layout": "mem:{{subject}}:"},
    "qdrant": {"url": HTTP, "collection": "notes", **MAPPED},
    "opensearch": {"url": HTTP, "index": "notes", **MAPPED},
    "s3": {"endpoint_url": HTTP, "region": "eu-west-1", "bucket": "b", "layout": "{{subject}}/"},
    "seekdb": {"host": "127.0.0.1", "port": "{}", "collections": ["app.notes"], **MAPPED},
    "milvus": {"uri": HTTP, "collection": "notes", **MAPPED},
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", BLOCKS)
def test_a_store_that_never_answers_is_unchecked_and_then_left_alone(tmp_path, kind):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        block = {k: v.format(port) if isinstance(v, str) else v for k, v in BLOCKS[kind].items()}
        block |= {"kind": kind, "tenants": [TENANT], "timeout_seconds": 0.2, "pause_seconds": 3600}
        with open_world(tmp_path, {"notes": block}) as world:
            first, second = (by_store(world.erase(each))["notes"] for each in ("alice", "bob"))
    assert (first["state"], second["state"]) == ("unchecked", "unchecked")
    assert "did not answer in time" in str(first)
    assert "did not answer a moment ago" in str(second)
