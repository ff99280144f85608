"""A Headroom workspace as one store: kept originals, cached results, memory and logs."""

import hashlib
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from stores.contract import (
    ANYONES,
    Check,
    Chunk,
    Image,
    Lock,
    Person,
    Reading,
    Record,
    Store,
    StoreError,
    Swap,
)
from stores.headroom import logs
from stores.headroom.databases import SCHEMAS, Database
from stores.headroom.settings import HeadroomSettings
from stores.headroom.snapshots import Memories
from stores.naming import as_words
from stores.rawfiles import read_raw
from stores.sql import preflight, schema, sqlite
from stores.sql.images import RefusedError
from stores.sql.purge import purge

_RESTART = "Restart a running proxy, which also keeps tool output and memories in its own memory."
_LOG_NAME = re.compile(r"\.(log|jsonl)(\.\d+)?$")
_MARKER, _SHORT_NUMBER = re.compile(r"hash=([0-9a-f]+)"), re.compile(r"\d{1,5}")
_MAY_BE_HELD = Lock("a legal hold, since Headroom's caches have no owners")


class HeadroomStore(Store):
    leftovers = "Headroom's databases, their write-ahead logs and the memory's text index"
    has_snapshots = True

    def __init__(self, settings: HeadroomSettings, base: Path) -> None:
        self._root, self._clears = (base / settings.path).resolve(), settings.clear_caches
        self._listed_logs = [(base / each).resolve() for each in settings.logs]
        self.purges, self.files_id = settings.purge, str(self._root)

    @contextmanager
    def _session(self) -> Iterator[None]:
        files = self._files()
        if not all(each.is_file() for each in self._listed_logs):
            raise StoreError("a file that is listed in logs does not exist")
        with ExitStack() as stack:
            opened = [
                Database(path, self._name(path), stack.enter_context(schema.connect(path)))
                for path in files
                if path.name in SCHEMAS
            ]
            if not opened:
                raise StoreError("the folder has none of Headroom's databases")
            for each in opened:
                each.require_known_schema()
            self._caches = [each for each in opened if each.is_cache]
            self._memory = [each for each in opened if not each.is_cache]
            self._logs = list(filter(self._is_log, files))
            yield

    def _find(self, person: Person) -> list[Record]:
        return self._verify(person, ()).by_owner

    def _survey(self, person: Person, saved_ids: Collection[str], *, vectors: bool) -> Reading:
        return self._read(person, with_cached_text=True)

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        return self._read(person, with_cached_text=False)  # so that no export gives it to her

    def _read(self, person: Person, *, with_cached_text: bool) -> Reading:
        records = [each for db in self._memory for each in db.records(person.subjects)]
        records += self._lines_of(person)
        lock = _MAY_BE_HELD if person.is_held(ANYONES) else None
        records += [
            Record(each.id, None, each.text if with_cached_text else None, lock=lock)
            for cache in self._caches
            for each in self._cached(cache, person)
        ]
        # As Headroom names a user's folder.
        digests = (hashlib.sha256(each.encode()).hexdigest()[:16] for each in person.subjects)
        named = as_words([*person.subjects, *digests])
        unread = [self._name(each) for each in self._other_files()]
        doubts = ["the memory has an HNSW index, which is not read"] * any(
            "_hnsw" in name for name in unread
        )
        if any(name.startswith("memories/") and named.search(name) for name in unread):
            doubts.append("a file that is not known is named after the subject")
        if any(named.search(each.name) for each in self._memory):
            records = [replace(each, caveat="the name of her memory's folder") for each in records]
        return Reading(records, [], doubts, remark=_RESTART)

    def _delete(self, person: Person) -> None:
        for db in self._memory:
            db.delete(person.subjects)
        for cache in [] if person.is_held(ANYONES) else self._caches:
            if self._clears:
                cache.delete(None)
            else:
                cache.evict(self._cached(cache, person))
        for path in self._logs:  # last, since they say which originals were hers
            logs.blank(path, person.subjects.__contains__)

    def _delete_tenant(self, tenant: str) -> None:
        for db in (*self._memory, *self._caches):
            db.delete(None)
        for path in self._logs:
            path.write_bytes(b"")

    def _scan(self, *, vectors: bool) -> Iterator[Record]:
        """Without the indexes, which repeat the memories."""
        records = (each for db in self._memory for each in db.records())
        return (each for each in records if "memory_id" not in (each.fields or {}))

    def _scan_common(self) -> Iterator[Record]:
        return (replace(each, is_common=True) for db in self._caches for each in db.records())

    def _inventory(self) -> Iterator[Record]:
        for db in (*self._memory, *self._caches):
            yield from db.records()
        yield from self._log_lines()

    def _capture(self, tenant: str, ids: Collection[str] | None) -> Iterator[Image]:
        images = (each for project in self._projects() for each in project.capture())
        return images if ids is None else (each for each in images if each.id in ids)

    def _put_back(self, tenant: str, swaps: Sequence[Swap]) -> dict[str, str]:
        projects = self._projects()
        refused = {swap.id: "the memory's project is gone" for swap in swaps}
        for project in projects:
            for swap in (each for each in swaps if each.id.startswith(project.prefix)):
                try:
                    project.swap(swap)
                    del refused[swap.id]
                except RefusedError as refusal:
                    refused[swap.id] = str(refusal)
        return refused

    def _projects(self) -> list[Memories]:
        by_path = {each.path: each for each in self._memory}
        return [
            Memories(each, by_path.get(path.with_name("memory_vectors.db")))
            for path, each in by_path.items()
            if path.name == "memory.db"
        ]

    def _check(self) -> list[Check]:
        checks = []
        for each in (*self._memory, *self._caches):
            checks.append(preflight.may_delete(each.db, each.path, list(each.tables)))
            checks.append(preflight.may_purge(each.db, each.path, purges=self.purges))
        if self._caches and not self._clears:
            detail = "Kept originals have no owner. Without clear_caches, hers may stay."
            checks.append(Check("owners", "warning", detail))
        if any('"request_messages": [' in each.strings[0] for each in self._log_lines()):
            checks.append(Check("logs", "warning", "The request log holds whole messages."))
        return preflight.merged(checks)

    def _purge(self) -> list[str]:
        with self._session():
            unreached = [
                place
                for each in (*self._memory, *self._caches)
                for place in purge(each.db, [])
                if "needs an extension" not in place  # the delete has zeroed its vectors
            ]
            if not all(each.is_empty() for each in self._caches):
                unreached.append("Headroom's other kept originals and results, which have no owner")
        return unreached

    def _read_files(self) -> Iterator[Chunk]:
        for path in self._files():
            with suppress(FileNotFoundError):
                yield from read_raw(path, self._place(path))

    def _read_unmapped(self) -> Iterator[Chunk]:
        for path in (*self._other_files(), *filter(self._is_log, self._files())):
            with suppress(FileNotFoundError):
                yield from read_raw(path, self._place(path))

    def _explain(self, error: Exception) -> str:
        return sqlite.explain(error) or super()._explain(error)

    def _files(self) -> list[Path]:
        inside = (each for each in sorted(self._root.rglob("*")) if each.is_file())
        return list(dict.fromkeys([*inside, *self._listed_logs]))

    def _other_files(self) -> list[Path]:
        others = (each for each in self._files() if not self._is_log(each))
        return [each for each in others if each.name.partition("-")[0] not in SCHEMAS]

    def _is_log(self, path: Path) -> bool:
        return bool(_LOG_NAME.search(path.name)) or path in self._listed_logs

    def _lines_of(self, person: Person) -> list[Record]:
        return [each for each in self._log_lines() if each.subject in person.subjects]

    def _cached(self, cache: Database, person: Person) -> list[Record]:
        """What names her, or was logged with a request of hers."""
        logged = {h for each in self._lines_of(person) for h in _MARKER.findall(each.strings[0])}
        # A short number turns up in any tool's output.
        named = as_words(each for each in person.subjects if not _SHORT_NUMBER.fullmatch(each))
        return [
            each
            for each in cache.records()
            if (each.fields or {}).get("hash") in logged or any(map(named.search, each.strings))
        ]

    def _log_lines(self) -> Iterator[Record]:
        return (each for path in self._logs for each in logs.records(path, self._name(path)))

    def _name(self, path: Path) -> str:
        return str(path.relative_to(self._root) if path.is_relative_to(self._root) else path)

    def _place(self, path: Path) -> str:
        name = path.name.partition("-")[0]
        other = "a log" if self._is_log(path) else "a file of the workspace that is not known"
        return name if name in SCHEMAS else other
