"""Moves about under a root by open folders, so that no link is ever followed."""

import errno
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

FOLDER = os.O_RDONLY | os.O_DIRECTORY
Parts = Sequence[str]


class NoFolder(ValueError):  # noqa: N818
    pass


class DirEntry(NamedTuple):
    parent: int  # open only until the walk moves on
    parts: Parts
    status: os.stat_result

    @property
    def path(self) -> str:
        return "/".join(self.parts)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.status.st_mode)


@contextmanager
def opened(path: Path | str, flags: int, parent: int | None = None) -> Iterator[int]:
    descriptor = os.open(path, flags, 0o600, dir_fd=parent)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def look_up(parent: int, parts: Parts) -> DirEntry | None:
    """The entry with exactly this name, though a file system may ignore case or accents."""
    name = parts[-1]
    if not (status := status_of(name, parent)):
        return None
    other_case = name.swapcase()
    is_plain = name.isascii() and name[-1].isalnum()
    is_exact = is_plain and (other_case == name or not status_of(other_case, parent))
    return DirEntry(parent, parts, status) if is_exact or name in os.listdir(parent) else None


@contextmanager
def folder_at(root: int, parts: Parts, *, create: bool = False) -> Iterator[int | None]:
    """Open a folder, or give None if there is none."""
    with ExitStack() as stack:
        current = root
        for name in parts:
            entry = look_up(current, [name])
            if entry and not entry.is_folder:
                raise NoFolder("the layout leads to a link or a file instead of a folder")
            if not (entry or create):
                yield None
                return
            if not entry:
                os.mkdir(name, 0o700, dir_fd=current)
            parent = current
            current = stack.enter_context(opened(name, FOLDER | os.O_NOFOLLOW, parent))
            if not entry:
                like = os.fstat(parent)
                adopt(current, like, stat.S_IMODE(like.st_mode))
                os.fsync(parent)
        yield current


def adopt(descriptor: int, like: os.stat_result, mode: int) -> None:
    """Hand something new to the application's user, as far as this process may."""
    for user, group in ((-1, like.st_gid), (like.st_uid, -1)):
        with suppress(PermissionError):
            os.fchown(descriptor, user, group)
    os.fchmod(descriptor, mode)


def walk(
    folder: int, parts: Parts, skips: Callable[[Parts], bool] | None = None
) -> Iterator[DirEntry]:
    """All that is below a folder. Unlike with `os.walk`, an unreadable folder is an error.

    `skips` is asked about each entry, and again before a folder is entered.
    """
    for name in os.listdir(folder):
        if skips and skips([*parts, name]):
            continue
        with suppress(FileNotFoundError):  # the application removed it meanwhile
            entry = DirEntry(folder, [*parts, name], os.lstat(name, dir_fd=folder))
            yield entry
            if entry.is_folder and not (skips and skips(entry.parts)):
                with opened(name, FOLDER | os.O_NOFOLLOW, folder) as below:
                    yield from walk(below, entry.parts, skips)


def status_of(name: str, parent: int) -> os.stat_result | None:
    try:
        return os.lstat(name, dir_fd=parent)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENAMETOOLONG):
            return None
        raise
