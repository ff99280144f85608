"""Proposes a config block for each collection that seems to hold people's records."""

from pathlib import Path
from typing import Any

from pydantic import SecretStr

from stores import deadline
from stores.addresses import sampled
from stores.census import Census
from stores.guessing import guess_block
from stores.milvus.collection import Collection
from stores.milvus.connection import connect, explained
from stores.milvus.filters import Schema
from stores.milvus.loading import load_state
from stores.milvus.places import DEFAULT_DATABASE, CollectionName
from stores.rows import Fields
from stores.settings import Proposal


def propose(address: Path | str, token: SecretStr | None) -> list[Proposal]:
    with explained("store"), connect(address, token) as client_of:
        return [
            _guess(client_of(database), CollectionName(database, name))
            for database in sorted(client_of(DEFAULT_DATABASE).list_databases())
            for name in sorted(client_of(database).list_collections())
        ]


def _guess(client: Any, place: CollectionName) -> Proposal:
    block = {} if place.database == DEFAULT_DATABASE else {"database": place.database}
    block["collection"] = place.collection
    schema = Schema(client.describe_collection(place.collection, timeout=deadline.seconds()))
    key = schema.primary_key
    collection = Collection(client, place, Fields(id=key, subject=key), purges=False)
    # A look is not worth a server's memory, so what is not loaded is judged by its schema.
    if collection.on_lite or load_state(client, place.collection) == "Loaded":
        with collection.session():
            census = sampled(lambda: collection._select({}), key)
            return guess_block(block, census, [key], schema.scalars)
    return guess_block(block, Census(lambda: iter(())), [key], schema.scalars)
