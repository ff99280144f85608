"""One account of OpenViking. No key can read another user's files, so its workspace is read."""

import shutil
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from stores import json_api
from stores.contract import ANYONES, Check, Chunk, Person, Reading, Record, Store, StoreError
from stores.coverage import Coverage
from stores.openviking import snapshots, uploads
from stores.openviking.pages import WRITTEN, Pages
from stores.openviking.settings import OpenVikingSettings
from stores.openviking.workspace import SUMMARIES, WORK_FOLDERS, Workspace, user_ids
from stores.pages import Page, Unread
from stores.rawfiles import read_present

VERSION = "0.5."
TASK_WAIT_SECONDS = 120
_SNAPSHOTS = "With drop_snapshots = true, an erasure deletes all of the account's, barring a hold."
_ALWAYS = "the index's saved vectors, and the free pages of the server's databases"
_WROTE = "wrote:"


class OpenVikingStore(Store):
    leftovers = f"the index's LevelDB, {_ALWAYS}"

    def __init__(self, settings: OpenVikingSettings, base: Path) -> None:
        self._settings, self._base, self.purges = settings, base, settings.purge
        self._root = (base / settings.path).resolve()
        self.files_id = str(self._root)
        self._saved_ids: dict[tuple[str, ...], Collection[str]] = {}

    @contextmanager
    def _session(self) -> Iterator[None]:
        settings = self._settings
        self._files = Workspace(self._root, settings.account, settings.shared)
        with json_api.connect(settings, self._base, "X-API-Key") as self._api:
            yield

    def _find(self, person: Person) -> list[Record]:
        files, users = self._files, user_ids(person.subjects)
        written = ((user, path) for user in users for path in sorted(files.written_by(user)))
        return [
            *files.records(*files.folders(users)),
            *(Record(f"user:{each}", each) for each in files.users() if each in users),
            *(Record(f"upload:{path.name}", user) for path, user in self._uploads(users).items()),
            *(WRITTEN.on(Record(_WROTE + path, user), path) for user, path in written),
        ]

    def _survey(self, person: Person, saved_ids: Collection[str], *, vectors: bool) -> Reading:
        files, records = self._files, self._find(person)
        ids = self._saved_ids[person.subjects] = [*saved_ids, *(each.id for each in records)]
        shared = files.shared_folders(person.subjects)
        above = files.summaries_above([*shared, *self._removed(ids)], only_stale=True)
        above += files.summaries_above(shared, only_stale=False) * any(files.records(*shared))
        is_kept = not self._drops(person) and self._is_in_snapshots(person, ids)
        reading = _reading(records, 0, is_in_snapshots=is_kept)
        return WRITTEN.saved_by(replace(reading, more_ids=above), self._coverage())

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        gone = [*self._files.shared_folders(person.subjects), *self._removed(saved_ids)]
        stale = set(self._files.summaries_above(gone, only_stale=True)) & set(saved_ids)
        is_kept = self._is_in_snapshots(person, saved_ids)
        return _reading(self._find(person), len(stale), is_in_snapshots=is_kept)

    def _uploads(self, users: Collection[str]) -> dict[Path, str | None]:
        return {
            path: it.owner for path, it in uploads.origins(self._files).items() if it.owner in users
        }

    def _removed(self, saved_ids: Collection[str]) -> list[str]:
        """The paths that the subject wrote elsewhere, and that an operator has since deleted."""
        return self._files.gone(e.removeprefix(_WROTE) for e in saved_ids if e.startswith(_WROTE))

    def _is_in_snapshots(self, person: Person, saved_ids: Collection[str]) -> bool:
        users = user_ids(person.subjects)
        return snapshots.may_hold(self._files.snapshots, users, self._removed(saved_ids))

    def _drops(self, person: Person) -> bool:
        return self._settings.drop_snapshots and not person.is_held(ANYONES)

    def _delete(self, person: Person) -> None:
        files, users = self._files, user_ids(person.subjects)
        saved_ids = self._saved_ids.get(person.subjects, ())
        shared = [each for each in files.shared_folders(users) if (files.files / each).exists()]
        gone = files.gone([*files.shared_folders(users), *self._removed(saved_ids)])
        shared += [each for each in gone if files.summaries_above([each], only_stale=True)]
        if own := self._uploads(users):  # first, since the user's files are what traces them
            self._require_known_server()
            _remove_uploads(own)
        for folder in shared:
            self._remove(folder)
        for user in files.users().keys() & users:
            self._delete_user(user)
        for path in (files.files / top / user for top in WORK_FOLDERS for user in users):
            with suppress(FileNotFoundError):
                shutil.rmtree(path)
        if self._drops(person) and self._is_in_snapshots(person, saved_ids):
            shutil.rmtree(files.snapshots)
        if shared:  # the index takes in the new summaries a moment later
            self._api.call(
                "POST", "api", "v1", "system", "wait", body={"timeout": TASK_WAIT_SECONDS}
            )

    def _delete_tenant(self, tenant: str) -> None:
        files = self._files
        self._require_known_server()
        _remove_uploads([path for path, it in uploads.origins(files).items() if it.is_ours])
        for each in sorted((files.files / "resources").iterdir()):
            if each.name not in SUMMARIES:
                self._remove(f"resources/{each.name}")
        for user, role in files.users().items():
            if role != "admin":
                self._delete_user(user)
        with suppress(FileNotFoundError):
            shutil.rmtree(files.snapshots)

    def _remove(self, path: str) -> None:
        """Without `wait`, the summaries above may keep it for good. With it, they are mended even
        if it is gone already."""
        self._require_known_server()
        self._api.call(
            "DELETE", "api", "v1", "fs", uri=f"viking://{path}", recursive=True, wait=True
        )

    def _delete_user(self, user: str) -> None:
        self._require_known_server()
        users = ("api", "v1", "admin", "accounts", self._settings.account, "users")
        task, deadline = self._api.call("DELETE", *users, user)["result"], time.monotonic()
        while task["status"] not in ("completed", "failed", "cancelled"):
            if time.monotonic() > deadline + TASK_WAIT_SECONDS:
                raise StoreError("the server is still deleting the user")
            time.sleep(0.2)
            task = self._api.call("GET", "api", "v1", "tasks", task["task_id"])["result"]
        if task["status"] != "completed":
            raise StoreError("the server failed to delete the user")

    def _require_known_server(self) -> None:
        """Another account's key would remove that account's folder of the same name."""
        if not self._api.call("GET", "health").get("version", "").startswith(VERSION):
            raise StoreError("the server is of a version of OpenViking that is not known")
        self._api.call(
            "GET", "api", "v1", "admin", "accounts", self._settings.account, "users", limit=1
        )

    def _scan(self, *, vectors: bool) -> Iterator[Record]:
        return (each for each in self._files.records("user", "resources") if each.subject)

    def _scan_common(self) -> Iterator[Record]:
        unowned = (each for each in self._files.records("resources") if not each.subject)
        return (replace(each, is_common=True) for each in unowned)

    def _inventory(self) -> Iterator[Record]:
        yield from self._files.records("user", "resources")
        users = self._files.users().items()
        yield from (Record(f"user:{user}", user) for user, role in users if role != "admin")

    def _check(self) -> list[Check]:
        self._require_known_server()
        checks = [Check("delete", "ok", "The key is an admin's of the account.")]
        if self._files.snapshots.exists() and not self._settings.drop_snapshots:
            detail = (
                "Snapshots keep a deleted user's files, and serve them to the next of that name."
            )
            checks.append(Check("versions", "warning", detail))
        if untraced := {*uploads.listed(self._files)} - uploads.origins(self._files).keys():
            checks.append(Check("owners", "warning", f"{len(untraced):,} uploads have no owner."))
        return checks

    def _purge(self) -> list[str]:
        with self._session():
            return [*_compact(self._files.index), _ALWAYS]

    def _read_files(self) -> Iterator[Chunk]:
        with self._session():
            paths = sorted(self._files.index.glob("*"))
        yield from read_present(paths, "the index's LevelDB")

    def _coverage(self) -> Coverage:
        return Coverage(paths=(self._root,))

    def _read_pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        with self._session():
            yield from Pages(self._files, neighbours, drops_snapshots=self._settings.drop_snapshots)


def _reading(records: list[Record], stale: int, *, is_in_snapshots: bool) -> Reading:
    left = {"the summaries of the folders above": stale, "snapshots": int(is_in_snapshots)}
    orphans = {place: count for place, count in left.items() if count}
    return Reading(records, [], [], orphans, _SNAPSHOTS if is_in_snapshots else None)


def _compact(index: Path) -> list[str]:
    try:
        import plyvel
    except ImportError:
        return ["the index's LevelDB, whose purge needs the extra `openviking`"]
    try:
        # OpenViking's own LevelDB is built without Snappy, and could not read what that packed.
        with closing(plyvel.DB(str(index), compression=None)) as db:
            db.compact_range(start=b"", stop=b"\xff" * 64)
    except plyvel.IOError:  # the server has its lock
        return [
            "the index's LevelDB, until the subject is erased again while the server is stopped"
        ]
    return []


def _remove_uploads(paths: Collection[Path]) -> None:
    for path in (each for upload in paths for each in uploads.with_its_notes(upload)):
        path.unlink(missing_ok=True)
