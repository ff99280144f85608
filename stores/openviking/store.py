"""One account of OpenViking. No key can read another user's files, so its workspace is read."""

import shutil
import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from stores import json_api
from stores.contract import ANYONES, Check, Chunk, Person, Reading, Record, Store, StoreError
from stores.openviking.settings import OpenVikingSettings
from stores.openviking.workspace import SUMMARIES, Workspace, user_ids
from stores.rawfiles import read_raw

VERSION = "0.5."
TASK_WAIT_SECONDS = 120
_SNAPSHOTS = "With drop_snapshots = true, an erasure deletes all of the account's, barring a hold."
_ALWAYS = "the index's saved vectors, and the task and usage records, which name the user"


class OpenVikingStore(Store):
    leftovers = f"the index's LevelDB, uploads, {_ALWAYS}"

    def __init__(self, settings: OpenVikingSettings, base: Path) -> None:
        self._settings, self._base, self.purges = settings, base, settings.purge
        self.files_id = str((base / settings.path).resolve())

    @contextmanager
    def _session(self) -> Iterator[None]:
        settings = self._settings
        self._files = Workspace(Path(str(self.files_id)), settings.account, settings.shared)
        with json_api.connect(settings, self._base, "X-API-Key") as self._api:
            yield

    def _find(self, person: Person) -> list[Record]:
        files, subjects = self._files, person.subjects
        return [
            *files.records(*files.folders(subjects)),
            *(Record(f"user:{each}", each) for each in files.users() if each in subjects),
            *(Record(f"upload:{each.name}") for each in files.packs_of(subjects)),
        ]

    def _survey(self, person: Person, saved_ids: Collection[str], *, vectors: bool) -> Reading:
        stale = self._files.summaries_above(person.subjects, only_stale=True)
        is_shared = any(self._files.records(*self._files.shared_folders(person.subjects)))
        above = self._files.summaries_above(person.subjects, only_stale=False)
        return replace(self._verify(person, saved_ids), more_ids=above if is_shared else stale)

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        files, subjects = self._files, person.subjects
        doubts = ["the account has a folder that is not known"] * files.unknown_parts()
        if files.strays(subjects):
            doubts.append("a peer or a shared folder that is not mapped is named after the subject")
        stale = set(files.summaries_above(subjects, only_stale=True)) & set(saved_ids)
        is_in_snapshots = files.is_in_snapshots(subjects)
        left = {"the summaries of the folders above": len(stale), "snapshots": is_in_snapshots}
        return Reading(
            self._find(person),
            [],
            doubts,
            orphans={place: int(count) for place, count in left.items() if count},
            remark=_SNAPSHOTS if is_in_snapshots else None,
        )

    def _delete(self, person: Person) -> None:
        files, subjects = self._files, person.subjects
        is_stale = bool(files.summaries_above(subjects, only_stale=True))
        shared = [
            f for f in files.shared_folders(subjects) if is_stale or (files.files / f).exists()
        ]
        for folder in shared:
            self._remove(folder)
        for user in set(user_ids(subjects)) & files.users().keys():
            self._delete_user(user)
        _remove_uploads(files.packs_of(subjects))
        may_drop = self._settings.drop_snapshots and not person.is_held(ANYONES)
        if may_drop and files.is_in_snapshots(subjects):
            shutil.rmtree(files.snapshots)
        if shared:  # the index takes in the new summaries a moment later
            self._api.call(
                "POST", "api", "v1", "system", "wait", body={"timeout": TASK_WAIT_SECONDS}
            )

    def _delete_tenant(self, tenant: str) -> None:
        files = self._files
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
                "Snapshots keep a deleted user's files, and serve them to the next of her name."
            )
            checks.append(Check("versions", "warning", detail))
        if uploads := self._files.uploads():
            checks.append(Check("owners", "warning", f"{len(uploads):,} uploads have no owner."))
        return checks

    def _purge(self) -> list[str]:
        with self._session():
            uploads = ["uploads, which have no owner"] * bool(self._files.uploads())
            return [*_compact(self._files.index), *uploads, _ALWAYS]

    def _read_files(self) -> Iterator[Chunk]:
        with self._session():
            yield from _read(sorted(self._files.index.glob("*")), "the index's LevelDB")

    def _read_unmapped(self) -> Iterator[Chunk]:
        with self._session():
            yield from _read(self._files.uploads(), "an upload")
            for name in SUMMARIES:
                yield from _read(list(self._files.files.rglob(name)), "a folder's summary")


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
        return ["the index's LevelDB, until she is erased again while the server is stopped"]
    return []


def _remove_uploads(uploads: list[Path]) -> None:
    for each in uploads:
        for path in (*each.parent.glob(f"{each.name}*.meta"), each):
            path.unlink()


def _read(paths: list[Path], place: str) -> Iterator[Chunk]:
    for path in paths:
        with suppress(FileNotFoundError):
            yield from read_raw(path, place)
