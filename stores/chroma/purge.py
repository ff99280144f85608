"""Removes what deleted records leave in a stopped Chroma's folder.

One transaction puts the live vectors in the queue, in the place of all that was there, and names
a new vector segment. Chroma builds that segment's index from the queue when it is next used. The
old index then belongs to no segment, so a purge that was killed leaves it to the next.
"""

import re
import shutil
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from uuid import uuid4

from stores.chroma import database
from stores.chroma.vectors import INDEX_FILES, LABELS, Vectors
from stores.contract import StoreError
from stores.sql import schema
from stores.sql.purge import purge as purge_database

WAITING = "Chroma's queue has writes that it has yet to apply; read the collection with it once"
_SEGMENT = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_GONE = "NOT IN (SELECT id FROM embeddings)"


def purge(db: sqlite3.Connection, folder: Path, collection: database.Collection) -> list[str]:
    """Returns what was out of reach."""
    with schema.transaction(db, "EXCLUSIVE"):
        if database.has_waiting_writes(db, collection):
            raise StoreError(WAITING)
        for each in database.collections(db):
            # Chroma fills a new index file with whatever its memory held, erased vectors too.
            is_empty = not (folder / each.vector_segment / LABELS).exists()
            if each.id == collection.id or (is_empty and not database.has_waiting_writes(db, each)):
                _start_afresh(db, folder, each)
        _forget_dropped_collections(db)
        segments = {id_ for (id_,) in db.execute("SELECT id FROM segments")}
        strays = [path for path in folder.iterdir() if path.name not in segments]
    for path in strays:
        is_index = path.is_dir() and {each.name for each in path.iterdir()} <= INDEX_FILES
        if is_index and _SEGMENT.fullmatch(path.name):
            shutil.rmtree(path)
    return purge_database(db, [])


def _start_afresh(db: sqlite3.Connection, folder: Path, collection: database.Collection) -> None:
    vectors, old, new = Vectors(db, folder, collection), collection.vector_segment, str(uuid4())

    def entries() -> Iterator[tuple[int, str, bytes | None]]:
        query = "SELECT embedding_id FROM embeddings WHERE segment_id = ? ORDER BY id"
        for (id_,) in db.execute(query, [collection.metadata_segment]).fetchall():
            if not (found := vectors.of(db, id_)):
                raise StoreError("a live record's vector cannot be found, so no index is rebuilt")
            yield database.ADD, id_, found[0]
        # The queue must not run empty: positions would start again, and Chroma skip new writes.
        yield database.DELETE, new, None

    if collection.dimension is None:  # nothing was ever written to it
        return
    (last,) = db.execute("SELECT coalesce(max(seq_id), 0) FROM embeddings_queue").fetchone()
    database.enqueue(db, collection, entries())
    query = "DELETE FROM embeddings_queue WHERE substr(topic, -36) = ? AND seq_id <= ?"
    db.execute(query, [collection.id, last])
    db.execute("DELETE FROM max_seq_id WHERE segment_id = ?", [old])
    db.execute("UPDATE segments SET id = ? WHERE id = ?", [new, old])
    db.execute("UPDATE segment_metadata SET segment_id = ? WHERE segment_id = ?", [new, old])


def _forget_dropped_collections(db: sqlite3.Connection) -> None:
    dropped = "substr(topic, -36) NOT IN (SELECT id FROM collections)"
    is_last = "seq_id = (SELECT max(seq_id) FROM embeddings_queue)"
    db.execute(f"DELETE FROM embeddings_queue WHERE {dropped} AND NOT {is_last}")
    db.execute(
        f"UPDATE embeddings_queue SET id = '', vector = NULL, metadata = '{{}}' WHERE {dropped}"
    )
    db.execute("DELETE FROM embeddings WHERE segment_id NOT IN (SELECT id FROM segments)")
    db.execute(f"DELETE FROM embedding_metadata WHERE id {_GONE}")
    db.execute(f"DELETE FROM embedding_metadata_array WHERE id {_GONE}")
    db.execute(f"DELETE FROM embedding_fulltext_search WHERE rowid {_GONE}")
