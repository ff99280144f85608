"""Milvus reads only what is loaded, and silently leaves out the partitions that are not."""

from collections.abc import Iterator
from contextlib import contextmanager

from pymilvus import MilvusClient

from stores import deadline


def load_state(client: MilvusClient, name: str, partition: str = "") -> str:
    return str(client.get_load_state(name, partition, timeout=deadline.seconds())["state"].name)


@contextmanager
def fully_loaded(client: MilvusClient, name: str, partitions: list[str]) -> Iterator[bool]:
    """Loads what is not, and releases just that afterwards. Yields whether there was any."""
    if (whole := load_state(client, name)) == "NotLoad":
        try:
            client.load_collection(name, timeout=deadline.seconds())
            yield True
        finally:
            client.release_collection(name, timeout=deadline.seconds())
        return
    absent = [each for each in partitions if load_state(client, name, each) == "NotLoad"]
    try:
        if absent:
            client.load_partitions(name, partitions, timeout=deadline.seconds())
        elif whole == "Loading":
            client.load_collection(name, timeout=deadline.seconds())  # waits for it
        yield bool(absent)
    finally:
        if absent:
            client.release_partitions(name, absent, timeout=deadline.seconds())
