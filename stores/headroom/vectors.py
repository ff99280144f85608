"""Edits the storage of a sqlite-vec table as the extension would, since not every Python can load
it. Vectors lie in chunks of slots. A bitmap says which are in use, and an array whose they are."""

import sqlite3
from collections.abc import Iterable

from stores.contract import StoreError

TABLE = "vec_embeddings"
STORAGE = {
    f"{TABLE}_info": "key value",
    f"{TABLE}_chunks": "chunk_id size validity rowids",
    f"{TABLE}_rowids": "rowid id chunk_id chunk_offset",
    f"{TABLE}_vector_chunks00": "rowid vectors",
}
_VECTORS = f"{TABLE}_vector_chunks00"
_CHUNK_SIZE = 1024


def require_known_format(db: sqlite3.Connection) -> None:
    made_by = dict(db.execute(f"SELECT key, value FROM {TABLE}_info")).get("CREATE_VERSION", "")
    if not made_by.startswith("v0.1."):
        raise StoreError("the vectors are of a version of sqlite-vec that is not known")


def keep_only(db: sqlite3.Connection, rowids: Iterable[int]) -> None:
    """Delete every other vector, and zero all slots that are not in use."""
    kept = set(rowids)
    slots = db.execute(f"SELECT rowid, chunk_id, chunk_offset FROM {TABLE}_rowids").fetchall()
    gone = ((rowid,) for rowid, _, _ in slots if rowid not in kept)
    db.executemany(f"DELETE FROM {TABLE}_rowids WHERE rowid = ?", gone)
    used = {(chunk, offset) for rowid, chunk, offset in slots if rowid in kept}
    for chunk, size in db.execute(f"SELECT chunk_id, size FROM {TABLE}_chunks").fetchall():
        free = [offset for offset in range(size) if (chunk, offset) not in used]
        in_use = sum(1 << offset for offset in range(size) if (chunk, offset) in used)
        with db.blobopen(f"{TABLE}_chunks", "validity", chunk) as bitmap:
            bitmap.write(in_use.to_bytes(len(bitmap), "little"))
        for table, column in ((f"{TABLE}_chunks", "rowids"), (_VECTORS, "vectors")):
            with db.blobopen(table, column, chunk) as blob:
                width = len(blob) // size
                for offset in free:
                    blob.seek(offset * width)
                    if blob.read(width) != bytes(width):
                        blob.seek(offset * width)
                        blob.write(bytes(width))


def add(db: sqlite3.Connection, rowid: int, vector: bytes) -> None:
    chunk, offset = _free_slot(db, len(vector))
    db.execute(f"INSERT INTO {TABLE}_rowids VALUES (?, NULL, ?, ?)", [rowid, chunk, offset])
    with db.blobopen(f"{TABLE}_chunks", "validity", chunk) as bitmap:
        bitmap[offset // 8] |= 1 << offset % 8
    for table, column, value in (
        (f"{TABLE}_chunks", "rowids", rowid.to_bytes(8, "little")),
        (_VECTORS, "vectors", vector),
    ):
        with db.blobopen(table, column, chunk) as blob:
            blob.seek(offset * len(value))
            blob.write(value)


def fits(db: sqlite3.Connection, vector: bytes) -> bool:
    [(declared,)] = db.execute("SELECT sql FROM sqlite_master WHERE name = ?", [TABLE])
    return f"float[{len(vector) // 4}]" in declared


def _free_slot(db: sqlite3.Connection, width: int) -> tuple[int, int]:
    chunks = db.execute(f"SELECT chunk_id, size, validity FROM {TABLE}_chunks").fetchall()
    for chunk, size, bitmap in chunks:
        for offset in range(size):
            if not bitmap[offset // 8] >> offset % 8 & 1:
                return chunk, offset
    empty = [_CHUNK_SIZE, bytes(_CHUNK_SIZE // 8), bytes(8 * _CHUNK_SIZE)]
    chunk = db.execute(f"INSERT INTO {TABLE}_chunks VALUES (NULL, ?, ?, ?)", empty).lastrowid
    new = f"INSERT INTO {_VECTORS}(_rowid_, rowid, vectors) VALUES (?1, ?1, zeroblob(?2))"
    db.execute(new, [chunk, width * _CHUNK_SIZE])
    return chunk or 0, 0
