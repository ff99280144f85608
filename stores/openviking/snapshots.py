"""An account's snapshots, which are git commits in loose objects."""

import re
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path

_TREE_ENTRY = re.compile(rb"(\d+) ([^\0]+)\0(.{20})", re.DOTALL)


def files(folder: Path) -> Iterator[tuple[str, Path]]:
    """Every version of every file once: its path in the account, and the object that holds it."""
    commits = (each for each in folder.glob("objects/??/*") if _starts_with(each, b"commit "))
    waiting = [("", _object(folder, content(each).split()[1].decode())) for each in commits]
    seen = set(waiting)
    while waiting:
        name, path = waiting.pop()
        if not path.exists():  # it is in a pack
            continue
        if name and not name.endswith("/"):
            yield name, path
            continue
        for mode, below, id_ in _TREE_ENTRY.findall(content(path)):
            child = name + below.decode(errors="surrogateescape") + "/" * (mode == b"40000")
            if (found := (child, _object(folder, id_.hex()))) not in seen:
                seen.add(found)
                waiting.append(found)


def content(path: Path) -> bytes:
    return zlib.decompress(path.read_bytes()).partition(b"\0")[2]


def may_hold(folder: Path, users: Collection[str], paths: Collection[str]) -> bool:
    """A folder that is named after one of the users, or one of the paths."""
    if not (users or paths):
        return False
    starts = tuple(f"{each}/" for each in paths)
    return any(folder.glob("objects/pack/*")) or any(
        f"{name}/".startswith(starts) or not set(name.split("/")[:-1]).isdisjoint(users)
        for name, _ in files(folder)
    )


def _starts_with(path: Path, kind: bytes) -> bool:
    with path.open("rb") as file:
        return zlib.decompressobj().decompress(file.read(1024), len(kind)) == kind


def _object(folder: Path, id_: str) -> Path:
    return folder / "objects" / id_[:2] / id_[2:]
