"""A collection in a Chroma folder, read and changed without Chroma's own package."""

import json
import sqlite3
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from stores.chroma import database
from stores.chroma.in_use import require_stopped
from stores.chroma.purge import WAITING, purge
from stores.chroma.records import DOCUMENT, ChromaStore, point_of
from stores.chroma.settings import PLACE_KEYS, ChromaSettings
from stores.chroma.vectors import Vectors
from stores.contract import Check, Chunk, MissingError, StoreError
from stores.coverage import Coverage
from stores.points import ID, Point
from stores.rawfiles import read_raw
from stores.rows import BATCH_SIZE, Where, as_integers, batches
from stores.sql import preflight, schema
from stores.sql.schema import AMONG
from stores.sql.sqlite import read_database
from stores.swaps import RefusedError


class ChromaFolder(ChromaStore):
    leftovers = "Chroma's queue table, trigram index and HNSW files"

    def __init__(self, settings: ChromaSettings, path: Path) -> None:
        super().__init__(settings.fields, purges=settings.purge)
        self._settings, self._path, self._file = settings, path, path / database.FILE
        self._writer: sqlite3.Connection | None = None
        self.files_id = str(path)

    @contextmanager
    def _session(self) -> Iterator[None]:
        with self._reading() as db:
            database.require_known_schema(db)
            self._collection(db)
        yield

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        """The file is open only for moments: a reader makes Chroma wait, and looks like it."""
        if self._writer:
            yield self._writer
        else:
            with schema.connect(self._file) as db:
                db.execute("BEGIN")
                yield db

    @contextmanager
    def _stopped(self) -> Iterator[sqlite3.Connection]:
        # A running Chroma would go on serving the subject's vectors from its memory.
        require_stopped(self._path, assume_stopped=self._settings.assume_stopped)
        with schema.connect(self._file) as db:
            yield db

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._stopped() as db:
            db.execute("BEGIN EXCLUSIVE")
            if database.has_waiting_writes(db, self._collection(db)):
                raise StoreError(WAITING)
            self._writer = db
            try:
                with db:
                    yield
            finally:
                self._writer = None

    def _collection(self, db: sqlite3.Connection) -> database.Collection:
        for each in database.collections(db):
            if each.place == self._settings.place:
                return each
        raise MissingError(f"collection {self._settings.collection} does not exist")

    def _unreadable(self) -> list[str]:
        for _ in range(10):  # a running Chroma applies a write a moment after it has queued it
            with self._reading() as db:
                if not database.has_waiting_writes(db, self._collection(db)):
                    return []
            time.sleep(0.05)
        return [WAITING]

    def _candidates(self, where: Where, *, vectors: bool) -> Iterator[Point]:
        index, as_of = None, None
        for batch in batches(self._matching(where) if where else self._every()):
            with self._reading() as db:
                collection = self._collection(db)
                now = (collection, database.position(db, collection.metadata_segment))
                if vectors and now != as_of:
                    index, as_of = Vectors(db, self._path, collection), now
                query = (
                    f"SELECT id, embedding_id FROM embeddings WHERE segment_id = ? AND id {AMONG}"
                )
                ids = dict(db.execute(query, [collection.metadata_segment, json.dumps(batch)]))
                metadata = database.metadata_of(db, batch)
                found = {rowid: index.of(db, id_) if index else [] for rowid, id_ in ids.items()}
            for rowid, id_ in ids.items():
                own = metadata[rowid]
                document, uri = (
                    own.pop(k, None) for k in (database.DOCUMENT_KEY, database.URI_KEY)
                )
                yield point_of(id_, document, uri, own, found[rowid])

    def _every(self) -> Iterator[int]:
        """A page at a time, as a reader may want only the first."""
        query = """SELECT id, embedding_id FROM embeddings WHERE segment_id = ?
            AND embedding_id >= ? ORDER BY embedding_id LIMIT ?"""
        start = ""
        while True:
            with self._reading() as db:
                segment = self._collection(db).metadata_segment
                page = db.execute(query, [segment, start, BATCH_SIZE]).fetchall()
            yield from (rowid for rowid, _ in page)
            if len(page) < BATCH_SIZE:
                return
            start = f"{page[-1][1]}\0"

    def _matching(self, where: Where) -> list[int]:
        query, values = "SELECT id FROM embeddings WHERE segment_id = ?", list[Any]()
        for key, texts in where.items():
            if key == ID:
                query += f" AND embedding_id {AMONG}"
                values.append(json.dumps(texts))
            elif key not in (DOCUMENT, "uri") and not key.startswith("metadata."):
                numbers = as_integers(texts)
                kinds = {
                    "embedding_metadata WHERE string_value": texts,
                    "embedding_metadata WHERE int_value": numbers,
                    "embedding_metadata WHERE float_value": numbers,
                    "embedding_metadata_array WHERE string_value": texts,
                }
                each = (f"SELECT id FROM {kind} {AMONG} AND key = ?" for kind in kinds)
                query += f" AND id IN ({' UNION '.join(each)})"
                values += [v for among in kinds.values() for v in (json.dumps(among), key)]
        with self._reading() as db:
            segment = self._collection(db).metadata_segment
            return [rowid for (rowid,) in db.execute(query, [segment, *values])]

    def _drop(self, points: Sequence[Point], where: Where) -> None:
        with self._reading() as db:
            database.delete(db, self._collection(db), [point.whole["id"] for point in points])

    def _write(self, point: Point) -> None:
        with self._reading() as db:
            collection = self._collection(db)
            if len(point.whole["embedding"] or ()) != collection.dimension:
                raise RefusedError("the collection's vectors are now of another size")
            database.write(db, collection, point.whole)

    def _check(self) -> list[Check]:
        with self._reading() as db:
            checks = preflight.checks(db, self._file, ["embeddings"], purges=self.purges)
        try:
            with self._stopped():
                return [*checks, Check("locks", "ok", "No program has the folder open.")]
        except StoreError as error:
            return [
                *checks,
                Check("locks", "warning", f"Nothing can be deleted just now: {error}."),
            ]

    def _purge(self) -> list[str]:
        with self._session(), self._stopped() as db:
            return purge(db, self._path, self._collection(db))

    def _read_files(self) -> Iterator[Chunk]:
        yield from read_database(self._file, "Chroma's database")
        for path in sorted(self._path.glob("*/*")):
            if path.is_file():
                yield from read_raw(path, "Chroma's HNSW files")

    def _coverage(self) -> Coverage:
        name = self._settings.full_name
        return Coverage(str(self._path), (name,), self.fields, paths=(self._path,))

    def _siblings(self, covered: Collection[str]) -> Iterator[tuple["ChromaFolder", str | None]]:
        with self._reading() as db:
            places = sorted(each.place for each in database.collections(db))
        for place in places:
            settings = self._settings.model_copy(update=dict(zip(PLACE_KEYS, place, strict=True)))
            if settings.full_name not in covered:
                apart = (name for name in place[:2] if name not in self._settings.place[:2])
                yield ChromaFolder(settings, self._path), next(apart, None)
