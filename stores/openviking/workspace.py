"""One account's part of the workspace of OpenViking 0.5.2."""

import json
import re
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from stores.contract import Record, StoreError
from stores.naming import SUBJECT

SUMMARIES = (".abstract.md", ".overview.md")
MAX_TEXT_BYTES = 1 << 20
TASKS = "_system/tasks"
WORK_FOLDERS = (TASKS, "temp")  # each user has one below these, which outlives the user
_USER_ID = re.compile(r"(?!\.\.?$)[A-Za-z0-9_.@-]+")
_IS_STALE = re.compile(r"^\s*pending_child_changes: [1-9]", re.MULTILINE)
_WRITES = ("add_resource", "add_skill", "connector_import", "content_write", "content_batch_write")


class Workspace:
    def __init__(self, root: Path, account: str, shared: str | None) -> None:
        self.root, self.files, self._shared = root, root / "viking" / account, shared
        self.snapshots, self.index = root / ".ovgit" / account, root / "vectordb/context/store"
        if not (self.files / "_system/users.json").is_file():
            raise StoreError("the workspace has no such account")

    def users(self) -> dict[str, str]:
        """With their roles."""
        listed = json.loads((self.files / "_system/users.json").read_bytes())["users"]
        return {name: each["role"] for name, each in listed.items()}

    def shared_folders(self, subjects: Collection[str]) -> list[str]:
        shared = self._shared
        return [shared.replace(SUBJECT, each) for each in user_ids(subjects)] if shared else []

    def folders(self, subjects: Collection[str]) -> list[str]:
        return [*(f"user/{each}" for each in user_ids(subjects)), *self.shared_folders(subjects)]

    def records(self, *folders: str) -> Iterator[Record]:
        """Without the summaries, which are made of them."""
        for folder in folders:
            for path in sorted((self.files / folder).rglob("*")):
                if path.is_file() and path.name not in SUMMARIES:
                    with suppress(FileNotFoundError), path.open("rb") as file:
                        name = path.relative_to(self.files).as_posix()
                        text = file.read(MAX_TEXT_BYTES).decode(errors="replace")
                        yield Record(name, self.owner(name), text or None, (), (name, text))

    def written_by(self, user: str) -> set[str]:
        """The paths outside the user's folders that the user's tasks wrote. Only those say so."""
        uris = list[str]()
        for path in (self.files / TASKS / user).glob("*.json"):
            with suppress(FileNotFoundError):
                task = json.loads(path.read_bytes())
                if task["task_type"] in _WRITES:
                    result = task.get("result") or {}
                    batch = [*result.get("created", ()), *result.get("updated", ())]
                    one = task.get("resource_id") or result.get("root_uri") or ""
                    uris += batch if "created" in result else [one]
        paths = (e.removeprefix("viking://").rstrip("/") for e in uris if e.startswith("viking://"))
        return {each for each in paths if self.owner(f"{each}/") != user}

    def gone(self, paths: Iterable[str]) -> list[str]:
        return [each for each in paths if not (self.files / each).exists()]

    def summaries_above(self, paths: Collection[str], *, only_stale: bool) -> list[str]:
        """Each with a digest of it. A stale one has yet to take in a change below it."""
        above = {parent for each in paths for parent in Path(each).parents[:-1]}
        found = filter(Path.exists, (self.files / p / name for p in above for name in SUMMARIES))
        return [
            f"summary:{path.relative_to(self.files)}:{_digest(path)}"
            for path in found
            if not only_stale or _IS_STALE.search(path.read_text(errors="replace"))
        ]

    def owner(self, name: str) -> str | None:
        shared = (self._shared or "user/").removesuffix(SUBJECT)
        for start in ("user/", shared, *(f"{each}/" for each in WORK_FOLDERS)):
            owner, below, _ = name.removeprefix(start).partition("/")
            if name.startswith(start) and below:
                return owner
        return None


def user_ids(subjects: Collection[str]) -> list[str]:
    """OpenViking allows no others, and they could lead out of their folder."""
    return [each for each in subjects if _USER_ID.fullmatch(each)]


def _digest(path: Path) -> int:
    """Of its text. Noting a pending change rewrites only the front matter."""
    return zlib.crc32(path.read_bytes().rpartition(b"\n---\n")[2])
