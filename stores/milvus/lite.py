"""Opens a Milvus Lite folder, which one process at a time may hold."""

import os
import shutil
from collections.abc import Generator, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow
from milvus_lite import MilvusLite
from milvus_lite.adapter.grpc.server import start_server_in_thread
from milvus_lite.exceptions import CollectionNotFoundError, DatabaseNotFoundError
from milvus_lite.storage.snapshots import list_snapshots
from pyarrow import parquet

from stores import looking
from stores.contract import Check, Chunk, MissingError, StoreError
from stores.milvus import atomic_indexes
from stores.milvus.places import DEFAULT_DATABASE, CollectionName
from stores.rawfiles import read_raw

atomic_indexes.install()


@dataclass(frozen=True)
class ClosedCollection:
    folder: Path
    primary_key: str
    live_rows: int  # as the engine counts them, partition by partition


def _require_database(path: Path) -> str:
    # Milvus Lite would create whatever is missing, and then find nobody in it.
    if not (path / "collections").is_dir():
        raise StoreError("there is no Milvus Lite 3 database at the configured path")
    return str(path)


@contextmanager
def serve(path: Path) -> Iterator[str]:
    """Run the engine for pymilvus, on loopback, and give the folder back afterwards."""
    _require_database(path)
    with _stand_in(path) if looking.is_on() else nullcontext(path) as folder:
        server, database, port = start_server_in_thread(str(folder), host="127.0.0.1")
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            server.stop(grace=5).wait()
            database.close()


@contextmanager
def _stand_in(path: Path) -> Iterator[Path]:
    """The engine locks its folder, flushes logs and builds indexes, even for a reader. It never
    writes into a segment or an index, so those are linked and not copied."""

    def carry(source: str, target: str) -> None:
        is_settled = source.endswith((".parquet", "idx"))
        (os.symlink if is_settled else shutil.copyfile)(source, target)

    with TemporaryDirectory(prefix="memwarden-") as scratch:
        yield Path(shutil.copytree(path, Path(scratch, "db"), copy_function=carry))


def at_rest(path: Path, places: list[CollectionName]) -> Generator[ClosedCollection]:
    """Each collection that exists, with its log flushed and its compactions over, under the
    folder's lock."""
    with MilvusLite(_require_database(path)) as engine:
        found = {}  # by folder, as aliases may lead to one collection twice
        for database, name in places:
            with suppress(CollectionNotFoundError, DatabaseNotFoundError):
                collection = engine.get_collection(name, database_name=database)
                found[collection.data_dir] = collection
        if not found:
            raise MissingError("the collection does not exist")
        for collection in found.values():
            live_rows = sum(map(collection.partition_num_entities, collection.list_partitions()))
            closed = ClosedCollection(Path(collection.data_dir), collection.pk_field, live_rows)
            collection.close()
            yield closed


def check_purge(path: Path, place: CollectionName) -> Check:
    home = path if place.database == DEFAULT_DATABASE else path / "databases" / place.database
    folder = home / "collections" / place.collection
    if not all(os.access(each, os.W_OK) for each in (folder, *folder.rglob("*/"))):
        return Check("purge", "failed", "The collection's folders cannot be written to.")
    if list_snapshots(str(folder)):
        return Check("purge", "warning", "The collection has snapshots, which keep its segments.")
    return Check("purge", "ok", "The collection's files can be rewritten.")


def read_decoded(folder: Path) -> Iterator[Chunk]:
    for path in sorted(folder.rglob("*")):
        if path.is_file():
            place = f"the collection's {path.parent.name if path.parent != folder else 'own'} files"
            yield from read_raw(path, place)
            if path.suffix == ".parquet":  # compressed, so its raw bytes hide most of it
                for batch in parquet.ParquetFile(path).iter_batches(batch_size=4096):
                    yield from (Chunk(place, _column_bytes(column)) for column in batch.columns)


def _column_bytes(column: Any) -> bytes:
    if pyarrow.types.is_string(column.type):
        return "\0".join(column.drop_null().to_pylist()).encode()
    return b"\0".join(buffer.to_pybytes() for buffer in column.buffers() if buffer)
