"""A Headroom workspace as one store: kept originals, cached results, memory and logs."""

import re
import shutil
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from stores.composite import CompositeStore, SqlitePart
from stores.contract import (
    ANYONES,
    Check,
    Chunk,
    Image,
    Lock,
    Person,
    Reading,
    Record,
    StoreError,
    Swap,
)
from stores.coverage import Coverage
from stores.file_pages import Values
from stores.headroom import logs, vectors
from stores.headroom.caches import Caches, expiry
from stores.headroom.databases import SCHEMAS, Database
from stores.headroom.settings import HeadroomSettings
from stores.headroom.snapshots import Memories
from stores.pages import Entry, Page, Unread, pages_of
from stores.product_pages import (
    COVERED,
    content_pages,
    is_leaf,
    paths_under,
    tables_of,
    with_owners,
)
from stores.rawfiles import read_present
from stores.sql import preflight, schema
from stores.sql.sqlite_pages import database_pages
from stores.swaps import RefusedError, refusals

_RESTART = "Restart a running proxy, which also keeps tool output and memories in its own memory."
_LOG_NAME = re.compile(r"\.(log|jsonl)(\.\d+)?$")
_UNOWNED = "kept originals and results that have no owner"
_CLEAR = (
    "Erase again once those have expired. With clear_caches = true, an erasure deletes everyone's,"
    " unless there is a hold."
)
_LOOKED = "caches"  # among the saved ids, once those without an owner are
_MAY_BE_HELD = Lock("a legal hold, since Headroom's caches have no owners")


class HeadroomStore(CompositeStore):
    leftovers = "Headroom's databases, their write-ahead logs and the memory's text index"
    has_snapshots = True

    def __init__(self, settings: HeadroomSettings, base: Path) -> None:
        self._root, self._clears = (base / settings.path).resolve(), settings.clear_caches
        self._listed_logs = [(base / each).resolve() for each in settings.logs]
        self._users_folder = self._root / "memories/users"
        super().__init__(self._root, purges=settings.purge)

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
            if not (opened or self._users_folder.is_dir()):
                raise StoreError("the folder has none of Headroom's databases")
            for each in opened:
                each.require_known_schema()
            self._caches = [each for each in opened if each.is_cache]
            self._memory = [each for each in opened if not each.is_cache]
            self._logs = list(filter(self._is_log, files))
            yield

    def _databases(self) -> list[SqlitePart]:
        return [SqlitePart(e.path, e.db, e.tables) for e in (*self._memory, *self._caches)]

    def _survey(self, person: Person, saved_ids: Collection[str], *, vectors: bool) -> Reading:
        """Whatever is kept without an owner when the subject is last seen may be the subject's."""
        lines = self._lines_of(person)
        is_fed = any(map(logs.holds_messages, lines))  # the proxy then serves them from memory
        more = logs.Runs(self._logs).serving(person.subjects) if is_fed else set()
        will_clear = self._clears and not person.is_held(ANYONES)
        if (lines or _LOOKED not in saved_ids) and not will_clear:
            more |= {_LOOKED, *self._cached().unowned()}
        self._saved_ids[person.subjects] = saved_ids
        reading = self._read(person, {*saved_ids, *more}, with_cached_text=True)
        left = {k: count for k, count in reading.orphans.items() if k != _UNOWNED or not will_clear}
        return replace(reading, more_ids=more, orphans=left)

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        # The text may be someone else's too, so no export is given it.
        return self._read(person, saved_ids, with_cached_text=False)

    def _read(
        self, person: Person, saved_ids: Collection[str], *, with_cached_text: bool
    ) -> Reading:
        records = [each for db in self._memory for each in db.records(person.subjects)]
        records += self._lines_of(person)
        records += [
            Record(f"folder:{logs.digest(s)}", s) for s in person.subjects if self._folder(s)
        ]
        caches, lock = self._cached(), _MAY_BE_HELD if person.is_held(ANYONES) else None
        records += [
            Record(each.id, None, each.text if with_cached_text else None, lock=lock)
            for each in caches.of(person.subjects, saved_ids)
        ]
        unowned = caches.unowned(but=records).intersection(saved_ids)
        if lock and self._clears:  # only the hold keeps them
            records += [Record(each, lock=lock) for each in unowned]
            unowned = set()
        left = {
            _UNOWNED: len(unowned),
            "a running proxy's feed of messages": len(logs.Runs(self._logs).unbroken(saved_ids)),
        }
        has_hnsw = any("_hnsw" in path.name for path in self._files())
        return Reading(
            records,
            [],
            ["the memory has an HNSW index, which is not read"] * has_hnsw,
            orphans={place: count for place, count in left.items() if count},
            remark=f"{_CLEAR} {_RESTART}" if unowned else _RESTART,
        )

    def _delete(self, person: Person) -> None:
        for db in self._memory:
            db.delete(person.subjects)
        self._remove(list(filter(None, map(self._folder, person.subjects))))
        own = self._cached().of(person.subjects, self._saved_ids.get(person.subjects, ()))
        for cache in [] if person.is_held(ANYONES) else self._caches:
            if self._clears:
                cache.delete(None)
            else:
                cache.evict(own)
        for path in self._logs:  # last, since they say which originals were the subject's
            logs.remove(path, _named_in_logs(person).__contains__)

    def _remove(self, folders: Collection[Path]) -> None:
        """Unless one holds someone else's memories."""
        for folder in folders:
            inside = [each for each in self._memory if each.path.is_relative_to(folder)]
            if not any(each.users() for each in inside):
                self._memory = [each for each in self._memory if each not in inside]
                shutil.rmtree(folder)

    def _delete_tenant(self, tenant: str) -> None:
        for db in (*self._memory, *self._caches):
            db.delete(None)
        self._remove(self._user_folders())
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

        def make(swap: Swap) -> None:
            for project in projects:
                if swap.id.startswith(project.prefix):
                    return project.swap(swap)
            raise RefusedError("the memory's project is gone")

        return refusals(swaps, make)

    def _projects(self) -> list[Memories]:
        by_path = {each.path: each for each in self._memory}
        return [
            Memories(each, by_path.get(path.with_name("memory_vectors.db")))
            for path, each in by_path.items()
            if path.name == "memory.db"
        ]

    def _check(self) -> list[Check]:
        checks = super()._check()
        if self._caches and not self._clears:
            detail = (
                "Kept originals have no owner. Without clear_caches, an erasure waits for them."
            )
            checks.append(Check("owners", "warning", detail))
        if any(map(logs.holds_messages, self._log_lines())):
            checks.append(Check("logs", "warning", "The request log holds whole messages."))
        return preflight.merged(checks)

    def _purge(self) -> list[str]:
        # The vector table needs an extension, but the delete has zeroed its vectors.
        return [place for place in super()._purge() if "needs an extension" not in place]

    def _read_files(self) -> Iterator[Chunk]:
        for path in self._files():
            yield from read_present([path], self._place(path))

    def _coverage(self) -> Coverage:
        site, tables = str(self._root / "memory.db"), tuple(SCHEMAS["memory.db"])
        return Coverage(site, tables, paths=(self._root, *self._listed_logs))

    def _read_pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        with self._session():
            entry_of = partial(self._row, self._cached())
            for each in (*self._memory, *self._caches):
                but = {*tables_of(neighbours, str(each.path))} - {*each.tables}
                but |= {vectors.TABLE, *vectors.STORAGE}
                yield from with_owners(database_pages(each.db, but=but), entry_of, ["memories"])
            owners = {each: self._owner_of(each) for each in self._user_folders()}
        names = [Entry({}, owner, owner) for owner in owners.values() if owner]
        outside = (each for each in self._listed_logs if not each.is_relative_to(self._root))
        for path in (*paths_under(self._root, neighbours), *outside):
            name = self._name(path)
            owner = next(filter(None, map(owners.get, (path, *path.parents))), None)
            if not owner and is_leaf(path):
                names.append(Entry({}, place=name, name=name if name[0] != "/" else path.name))
            if path.name not in SCHEMAS:
                read = _line if self._is_log(path) else partial(Entry, subject=owner)
                yield from content_pages(path, name, read)
        yield from pages_of("file", ".", names, is_mapped=True)

    def _row(self, caches: Caches, table: str, row: Values) -> Entry:
        if "user_id" in row:
            return Entry(row, row["user_id"], row["user_id"])
        if self._clears or expiry(row) < time.time():  # the delete takes it, whoever's it is
            return COVERED
        users = sorted(caches.users_of(row))
        return Entry(row, subject=next(iter(users), None), also=[(None, each) for each in users])

    def _files(self) -> list[Path]:
        inside = (each for each in sorted(self._root.rglob("*")) if each.is_file())
        return list(dict.fromkeys([*inside, *self._listed_logs]))

    def _user_folders(self) -> list[Path]:
        """With --memory-storage user, each is named after a user, and a digest of that."""
        return [e for e in self._users_folder.glob("*") if e.is_dir() and not e.is_symlink()]

    def _folder(self, user: str) -> Path | None:
        ending = f"-{logs.digest(user)}"
        return next((each for each in self._user_folders() if each.name.endswith(ending)), None)

    def _owner_of(self, folder: Path) -> str | None:
        """The name has lost whatever a file's name cannot hold."""
        name, _, digest = folder.name.rpartition("-")
        users = (user for db in self._memory if db.path.parent == folder for user in db.users())
        return next((each for each in (name, *users) if logs.digest(each) == digest), None)

    def _is_log(self, path: Path) -> bool:
        return bool(_LOG_NAME.search(path.name)) or path in self._listed_logs

    def _lines_of(self, person: Person) -> list[Record]:
        owners, lines = _named_in_logs(person), self._log_lines()
        return [replace(e, subject=owners[e.subject]) for e in lines if e.subject in owners]

    def _cached(self) -> Caches:
        return Caches(self._caches, self._log_lines())

    def _log_lines(self) -> Iterator[Record]:
        return (each for path in self._logs for each in logs.records(path, self._name(path)))

    def _name(self, path: Path) -> str:
        return str(path.relative_to(self._root) if path.is_relative_to(self._root) else path)

    def _place(self, path: Path) -> str:
        name = path.name.partition("-")[0]
        other = "a log" if self._is_log(path) else "a file of the workspace that is not known"
        return name if name in SCHEMAS else other


def _named_in_logs(person: Person) -> dict[str, str]:
    """Each of the subject's ids, by the owners that the logs give its lines."""
    return {owner: each for each in person.subjects for owner in (each, logs.by_folder(each))}


def _line(values: Values) -> Entry:
    line = values.get("")
    user = logs.user_of(line) if isinstance(line, bytes) else None
    return Entry(values, user, user)
