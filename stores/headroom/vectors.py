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
