"""Counts what a Milvus server holds against its limit."""

from pydantic import SecretStr

from stores import deadline
from stores.milvus.connection import connect, explained
from stores.milvus.places import DEFAULT_DATABASE


def capacity_used(uri: str, token: SecretStr | None) -> int:
    """Shards times partitions, summed over every collection that the login may list."""
    used = 0
    with explained("server"), connect(uri, token) as client_of:
        for database in client_of(DEFAULT_DATABASE).list_databases(timeout=deadline.seconds()):
            client = client_of(database)
            for name in client.list_collections(timeout=deadline.seconds()):
                shards = client.describe_collection(name, timeout=deadline.seconds())["num_shards"]
                used += max(shards, 1) * len(
                    client.list_partitions(name, timeout=deadline.seconds())
                )
    return used
