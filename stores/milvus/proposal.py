"""Proposes a config block for each collection that seems to hold people's records."""

from pathlib import Path
from typing import Any

from stores.guessing import guess_fields
from stores.milvus.connection import connect
from stores.milvus.filters import Schema
from stores.milvus.store import MilvusStore
from stores.rows import Fields


def propose(address: Path | str) -> list[dict[str, Any]]:
    with connect(address) as client:
        schemas = {n: Schema(client.describe_collection(n)) for n in client.list_collections()}
    blocks = []
    for name, schema in sorted(schemas.items()):
        key = schema.primary_key
        store = MilvusStore(address, name, Fields(id=key, subject=key), purges=False)
        with store.session():
            if fields := guess_fields(store._select({}), names=schema.scalars, key=key):
                blocks.append({"collection": name, "fields": fields})
    return blocks
