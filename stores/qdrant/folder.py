"""The folder of qdrant-client's local mode: a SQLite file of pickles for each collection."""

import base64
import fcntl
import re
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import UUID

import numpy

from stores import pickled
from stores.contract import Check, Chunk, MissingError, StoreError
from stores.coverage import Coverage
from stores.points import ID, Json, Point, PointStore, row_of
from stores.qdrant.catalog import catalog
from stores.qdrant.settings import QdrantSettings
from stores.qdrant.vectors import dense, names
from stores.rows import Where, as_integers, as_text
from stores.sql import preflight, schema
from stores.sql.purge import purge
from stores.sql.sqlite import read_database

IN_USE = "another program has this Qdrant folder open; stop it and try again"
PAGE = 200
MOST_PREFILTERED = 50
_VECTOR = re.compile(b"(?:G.{8}){4,}+", re.DOTALL)


class QdrantFolder(PointStore):
    leftovers = "the free pages of the collection's SQLite file"

    def __init__(self, settings: QdrantSettings, path: Path) -> None:
        super().__init__(settings.fields, purges=settings.purge)
        self._settings, self._path, self._collection = settings, path, settings.collection
        self.files_id = f"{path}:{settings.collection}"

    def _file(self) -> Path:
        names, aliases = catalog(self._path)
        name = aliases.get(self._collection, self._collection)
        file = self._path / "collection" / name / "storage.sqlite"
        if not (name in names or file.exists()):
            raise MissingError(f"collection {self._collection} does not exist")
        return file

    def _coverage(self) -> Coverage:
        return Coverage(str(self._path), (self._collection,), self.fields, paths=(self._path,))

    def _siblings(self, covered: Collection[str]) -> Iterator[tuple["QdrantFolder", None]]:
        names, aliases = catalog(self._path)
        for name in sorted(names - {aliases.get(each, each) for each in covered}):
            settings = self._settings.model_copy(update={"collection": name})
            yield QdrantFolder(settings, self._path), None

    @contextmanager
    def _session(self) -> Iterator[None]:
        file = self._file()
        with schema.connect(file) as self._db:
            self._unknown = schema.differences(self._db, {"points": "id point"}, "Qdrant")
            if any(not each.name.startswith(file.name) for each in file.parent.iterdir()):
                self._unknown.append("the collection's folder has a file that is not known")
            yield

    def _unreadable(self) -> list[str]:
        return list(self._unknown)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        # A client serves points from its memory, and so would not notice a change to the file.
        with (self._path / ".lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise StoreError(IN_USE) from None
            with schema.transaction(self._db):
                yield

    def _candidates(self, where: Where, *, vectors: bool) -> Iterator[Point]:
        for key, content in self._by_id(where[ID]) if ID in where else self._pages(where):
            yield _point(key, content, vectors=vectors)

    def _by_id(self, ids: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        """One id can have several keys, as each is a pickle of it."""
        wanted = set(ids)
        for (key,) in self._db.execute("SELECT id FROM points").fetchall():
            if as_text(pickled.read(base64.b64decode(key))) in wanted:
                yield from self._db.execute("SELECT * FROM points WHERE id = ?", [key]).fetchall()

    def _pages(self, where: Where) -> Iterator[tuple[str, bytes]]:
        """Short reads, since a reader of this file makes its writer wait."""
        clauses, spellings = ["id > ?"], []
        for texts in where.values():
            # A pickle holds each string as it is, but not a number, nor a UUID object.
            if len(texts) <= MOST_PREFILTERED and not as_integers(texts):
                held = " OR instr(point, ?)" * (len(texts) + 1)
                clauses.append(f"(substr(point, 1, 1) != x'80'{held})")
                spellings += [text.encode(errors="surrogatepass") for text in [*texts, "UUID"]]
        query = f"SELECT id, point FROM points WHERE {' AND '.join(clauses)} ORDER BY id LIMIT ?"
        after = ""
        while page := self._db.execute(query, [after, *spellings, PAGE]).fetchall():
            yield from page
            after = page[-1][0]

    def _drop(self, points: Sequence[Point], where: Where) -> None:
        self._db.executemany("DELETE FROM points WHERE id = ?", [[p.whole["key"]] for p in points])

    def _write(self, point: Point) -> None:
        row = [point.whole["key"], base64.b64decode(point.whole["pickle"])]
        self._db.execute("INSERT OR REPLACE INTO points VALUES (?, ?)", row)

    def _restored(self, whole: Json) -> Point:
        return _point(whole["key"], base64.b64decode(whole["pickle"]), vectors=True)

    def _check(self) -> list[Check]:
        checks = preflight.checks(self._db, self._file(), ["points"], purges=self.purges)
        try:
            with self._changing():
                return [*checks, Check("locks", "ok", "No program has the folder open.")]
        except (StoreError, sqlite3.OperationalError):
            detail = "A program has the folder open. It must be stopped for a delete."
            return [*checks, Check("locks", "warning", detail)]

    def _purge(self) -> list[str]:
        with self._session():
            return purge(self._db, [])

    def _read_files(self) -> Iterator[Chunk]:
        for chunk in read_database(self._file(), "Qdrant's file"):
            yield chunk
            doubles = numpy.frombuffer(b"".join(_VECTOR.findall(chunk.content)), pickled.FLOAT)
            with numpy.errstate(all="ignore"):
                singles = doubles["value"].astype("<f4").tobytes()
            yield Chunk(chunk.place, singles)


def _point(key: str, content: bytes, *, vectors: bool) -> Point:
    made = pickled.read(content)
    try:
        fields: dict[str, Any] = made.state["__dict__"]
        found = dense(fields["vector"]) if vectors else ()
        row = row_of(fields["id"], _plain(fields["payload"] or {}), found)
    except (AttributeError, LookupError, TypeError, ValueError):
        raise StoreError("a stored point is in a format that is not known") from None
    whole = {"key": key, "pickle": base64.b64encode(content).decode()} if vectors else {"key": key}
    return Point(row, whole, names(fields["vector"]))


def _plain(value: Any) -> Any:
    """Older clients stored a payload's UUIDs and dates as objects."""
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, pickled.Made):
        return str(UUID(int=value.state["int"])) if value.by == "uuid.UUID" else None
    return value
