"""Rebuilds a Milvus Lite collection's files without their dead rows.

Milvus Lite's `compact()` does nothing. Copying the rows to a new collection would renumber
automatic keys, and a kill between the drop and the rename would leave the application without
its collection. So each segment is rewritten in place, in an order that leaves a whole, valid
collection on disk after every step:

1. A segment's indexes go first. They address rows by position; the engine rebuilds them on load.
2. The segment is replaced, atomically, by a copy that has only its live rows.
3. Once no dead row is left, the manifest drops the tombstones that hid them.
4. Files that the manifest does not name are removed.
"""

import json
import shutil
from collections import defaultdict
from pathlib import Path
from typing import Any

import pyarrow
from milvus_lite.index.files import parse_index_sidecar_name
from milvus_lite.storage.manifest import Manifest
from milvus_lite.storage.snapshots import list_snapshots
from pyarrow import parquet

from stores import durable
from stores.contract import StoreError
from stores.milvus.lite import ClosedCollection

KNOWN_MANIFEST_FORMAT = 2


def rebuild(collection: ClosedCollection) -> list[str]:
    """Returns what was out of reach."""
    folder = collection.folder
    if list_snapshots(str(folder)):
        return ["the segments that the collection's snapshots share; drop those and erase again"]
    _require_known_format(folder)
    manifest = Manifest.load(str(folder))
    segments = _paths(folder, manifest.get_all_data_files())
    tombstones = _paths(folder, manifest.get_all_delta_files())

    live = _live_versions(collection, segments, [*tombstones])
    for segment, (partition, name) in segments.items():
        if not _rewrite(segment, collection.primary_key, live[partition]):
            manifest.remove_data_files(partition, [name])
    for partition, name in tombstones.values():
        manifest.remove_delta_files(partition, [name])
    manifest.save()
    manifest.save()  # the engine falls back on the previous manifest, which must be valid too
    _remove_unlisted(folder, set(_paths(folder, manifest.get_all_data_files())))

    if any((folder / "wal").glob("*")):
        return ["the collection's write-ahead log, which the engine did not flush"]
    return []


def _require_known_format(folder: Path) -> None:
    path = folder / "manifest.json"
    if path.exists():  # a collection that was never flushed has none
        version = json.loads(path.read_bytes()).get("manifest_format_version")
        if version != KNOWN_MANIFEST_FORMAT:
            raise StoreError("the collection's file format is not one that memwarden can rewrite")


def _paths(folder: Path, listed: dict[str, list[str]]) -> dict[Path, tuple[str, str]]:
    return {
        folder / "partitions" / partition / name: (partition, name)
        for partition, names in listed.items()
        for name in names
    }


def _versions(path: Path, key: str) -> list[tuple[Any, int]]:
    table = parquet.ParquetFile(path).read([key, "_seq"])
    return list(zip(table[key].to_pylist(), table["_seq"].to_pylist(), strict=True))


def _live_versions(
    collection: ClosedCollection, segments: dict[Path, tuple[str, str]], tombstones: list[Path]
) -> dict[str, dict[Any, int]]:
    """By partition, each key's newest sequence number, unless a later tombstone covers it.

    Partitions may each have a live row with the same key. A tombstone reaches all of them.
    """
    deleted: dict[Any, int] = {}
    for path in tombstones:
        for key, seq in _versions(path, collection.primary_key):
            deleted[key] = max(seq, deleted.get(key, seq))
    live: dict[str, dict[Any, int]] = defaultdict(dict)
    for path, (partition, _) in segments.items():
        for key, seq in _versions(path, collection.primary_key):
            if seq >= max(deleted.get(key, 0), live[partition].get(key, 0)):
                live[partition][key] = seq
    if sum(map(len, live.values())) != collection.live_rows:
        raise StoreError("the files and the engine disagree on the live rows; nothing was changed")
    return live


def _rewrite(segment: Path, key: str, live: dict[Any, int]) -> bool:
    """Leave only live rows in a segment. Returns False, changing nothing, if it has none."""
    keep = [live.get(row_key) == seq for row_key, seq in _versions(segment, key)]
    if not any(keep):
        return False
    if not all(keep):
        for index in (segment.parent.parent / "indexes").glob(f"{segment.stem}.*"):
            durable.remove(index)
        draft = segment.with_suffix(".draft")
        parquet.write_table(parquet.ParquetFile(segment).read().filter(pyarrow.array(keep)), draft)
        shutil.copymode(segment, draft)
        durable.replace(segment, draft=draft)
    return True


def _remove_unlisted(folder: Path, segments: set[Path]) -> None:
    for path in sorted(folder.glob("partitions/*/*/*")):
        index = parse_index_sidecar_name(path.name)
        owner = path.parent.parent / "data" / f"{index.source_stem}.parquet" if index else path
        if owner not in segments:
            durable.remove(path)
