"""One account's part of the workspace of OpenViking 0.5.2."""

import json
import re
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from stores.contract import Record, StoreError
from stores.naming import SUBJECT

SUMMARIES = (".abstract.md", ".overview.md")
MAX_TEXT_BYTES = 1 << 20
_USER_ID = re.compile(r"(?!\.\.?$)[A-Za-z0-9_.@-]+")
_IS_STALE = re.compile(r"^\s*pending_child_changes: [1-9]", re.MULTILINE)
_OF_OTHERS = ("user/*/peers", "resources/**")
_PARTS = {"_system", "agent", "resources", "system", "temp", "user"}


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

    def unknown_parts(self) -> bool:
        return not _PARTS.issuperset(e.name for e in self.files.iterdir() if e.is_dir())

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
                        yield Record(name, self._owner(name), text or None, (), (name, text))

    def summaries_above(self, subjects: Collection[str], *, only_stale: bool) -> list[str]:
        """Each with a digest of it. A stale one has yet to take in a change below it."""
        above = {p for each in self.shared_folders(subjects) for p in Path(each).parents[:-1]}
        paths = filter(Path.exists, (self.files / p / name for p in above for name in SUMMARIES))
        return [
            f"summary:{path.relative_to(self.files)}:{_digest(path)}"
            for path in paths
            if not only_stale or _IS_STALE.search(path.read_text(errors="replace"))
        ]

    def strays(self, subjects: Collection[str]) -> bool:
        """Whether a folder that is not hers is named after her, such as another user's peer."""
        hers = [self.files / each for each in self.folders(subjects)]
        patterns = (f"{top}/{each}" for each in user_ids(subjects) for top in _OF_OTHERS)
        named = (path for each in patterns for path in self.files.glob(each))
        return any(not any(map(path.is_relative_to, hers)) for path in named)

    def is_in_snapshots(self, subjects: Collection[str]) -> bool:
        """A snapshot is a git commit, and a folder of hers is an entry in one of its trees."""
        entries = [f"40000 {each}\0".encode() for each in user_ids(subjects)]
        if entries and any(self.snapshots.glob("objects/pack/*")):
            return True
        for path in self.snapshots.glob("objects/??/*"):
            unpacker = zlib.decompressobj()
            if unpacker.decompress(path.read_bytes(), 5) == b"tree ":
                tree = unpacker.decompress(unpacker.unconsumed_tail)
                if any(entry in tree for entry in entries):
                    return True
        return False

    def uploads(self) -> list[Path]:
        uploaded = sorted((self.root / "temp/upload").rglob("*"))
        return [each for each in uploaded if each.is_file() and each.suffix != ".meta"]

    def packs_of(self, subjects: Collection[str]) -> list[Path]:
        """An upload has no owner, but a pack says which folder it was made of."""
        uris = "|".join(re.escape(f"viking://{each}") for each in self.folders(subjects))
        hers = re.compile(f'"root".{{0,500}}?"({uris or "(?!)"})["/]', re.DOTALL)
        return [each for each in self.uploads() if hers.search(_manifest_of(each))]

    def _owner(self, name: str) -> str | None:
        for start in ("user/", (self._shared or "user/").removesuffix(SUBJECT)):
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


def _manifest_of(path: Path) -> str:
    with suppress(BadZipFile), ZipFile(path) as pack:
        for name in pack.namelist():
            if name.endswith("manifest.json"):
                with pack.open(name) as manifest:
                    return manifest.read(MAX_TEXT_BYTES).decode(errors="replace")
    return ""
