"""Finds a record's vector: in the queue if the index has yet to take it in, else in HNSW files."""

import sqlite3
import struct
from pathlib import Path

import numpy

from stores import pickled
from stores.chroma import database
from stores.contract import StoreError

LABELS = "index_metadata.pickle"
INDEX_FILES = {"data_level0.bin", "header.bin", "length.bin", "link_lists.bin", LABELS}
# Version, offset, capacity, count, a slot's size, and where in it the label and the vector lie.
_HEADER = struct.Struct("<i6Q")
_DELETED = 1


class Vectors:
    def __init__(self, db: sqlite3.Connection, folder: Path, collection: database.Collection):
        self._folder = folder / collection.vector_segment
        self._size = 4 * (collection.dimension or 0)
        self._is_cosine = database.is_cosine(db, collection)
        self._slots = self._read_index() if (self._folder / LABELS).exists() else {}
        self._queued: dict[str, int] = {}
        waiting = db.execute(
            "SELECT seq_id, operation, id, encoding, length(vector) FROM embeddings_queue"
            " WHERE substr(topic, -36) = ? AND seq_id > ? ORDER BY seq_id",
            [collection.id, database.position(db, collection.vector_segment)],
        )
        for position, operation, id_, encoding, size in waiting:
            exists = id_ in self._queued or id_ in self._slots
            if operation == database.DELETE:
                self._queued.pop(id_, None)
                self._slots.pop(id_, None)
            elif size and (encoding, size) != ("FLOAT32", self._size):
                raise StoreError("a queued vector is in a format that is not known")
            elif size and operation != (database.ADD if exists else database.UPDATE):
                self._queued[id_] = position

    def of(self, db: sqlite3.Connection, id_: str) -> list[bytes]:
        """Its embedding, then its unit vector if that is what the index holds. Or nothing."""
        if id_ in self._queued:
            query = "SELECT vector FROM embeddings_queue WHERE seq_id = ?"
            return [vector for (vector,) in db.execute(query, [self._queued[id_]])]
        if (slot := self._slots.get(id_)) is None:
            return []
        stored = self._read("data_level0.bin", slot * self._slot_size + self._offset, self._size)
        if not self._is_cosine:
            return [stored]
        length = numpy.frombuffer(self._read("length.bin", 4 * slot, 4), "<f4")
        return [(numpy.frombuffer(stored, "<f4") * length).tobytes(), stored]

    def _read(self, name: str, offset: int, size: int) -> bytes:
        # Not mapped: a file that Chroma shortens meanwhile would crash the process.
        with (self._folder / name).open("rb", buffering=0) as file:
            file.seek(offset)
            if len(content := file.read(size)) < size:
                raise StoreError("the vector index is damaged")
            return content

    def _read_index(self) -> dict[str, int]:
        header = _HEADER.unpack(self._read("header.bin", 0, _HEADER.size))
        version, start, _, count, self._slot_size, label_offset, self._offset = header
        if (version, start, label_offset - self._offset) != (1, 0, self._size):
            raise StoreError("the vector index is in a format that is not known")
        slots = {}
        with (self._folder / "data_level0.bin").open("rb") as file:
            for slot in range(count):
                content = file.read(self._slot_size)
                if len(content) < self._slot_size:
                    raise StoreError("the vector index is damaged")
                if not content[2] & _DELETED:
                    slots[int.from_bytes(content[label_offset:], "little")] = slot
        saved = pickled.read((self._folder / LABELS).read_bytes())
        labels = (saved.state if isinstance(saved, pickled.Made) else saved)["id_to_label"]
        return {id_: slots[label] for id_, label in labels.items() if label in slots}
