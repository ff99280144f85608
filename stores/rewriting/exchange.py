"""Puts drafts in the place of their files. It runs as a process of its own, which takes a moment
and finishes even if memwarden is killed, so it imports nothing that is slow to load.

A rename alone would lose writes, since an open that has already looked up the name goes on to the
old file. So the two files are exchanged, and the old one stays *aside* until all who reached it
have closed it. What they wrote is carried over, while a lease holds back opens of the new one.

The name of a file aside says what each of the two held, so that a later run can finish the job.
"""

import ctypes
import errno
import json
import os
import sys
import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from stores import durable, leases

BLOCK = 1 << 20
# Local file systems' clocks tick at least this often, so an older time changes with any write.
_TICK_NS = 2 * 10**9
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2

Outcome = Literal["done", "open", "changed", "unsupported"]


class Content(NamedTuple):
    size: int = 0
    checksum: int = 0
    modified: int = 0  # if the file still has this time, it need not be read

    def plus(self, data: bytes) -> "Content":
        return self._replace(size=self.size + len(data), checksum=zlib.crc32(data, self.checksum))

    @classmethod
    def before_reading(cls, file: int) -> "Content":
        modified = os.fstat(file).st_mtime_ns
        return cls(modified=max(modified, 0) if time.time_ns() - modified > _TICK_NS else 0)

    def starts(self, file: int) -> bool:
        """Whether the file has at most been appended to."""
        status, seen = os.fstat(file), Content()
        if self.modified and (status.st_size, status.st_mtime_ns) == (self.size, self.modified):
            return True
        while block := os.pread(file, min(BLOCK, self.size - seen.size), seen.size):
            seen = seen.plus(block)
        return seen[:2] == self[:2]


class Waits(NamedTuple):
    """In seconds."""

    for_a_close: float
    for_late_opens: float  # between looking up a name and opening the file, nothing shows


class Exchange(NamedTuple):
    path: str
    old: int
    new: int  # it has no name yet, and is open for appending
    was: Content
    is_now: Content

    def make(self, waits: Waits) -> Outcome:
        if not (self._is_at(self.path) and self.was.starts(self.old)):
            return "changed"
        leases.take(self.new)
        if leases.is_open_elsewhere(self.old, waits.for_a_close):
            return "open"
        marks = (os.fstat(self.old).st_ino, *self.was, *self.is_now)
        aside = aside_prefix(self.path) + "-".join(map(str, marks))
        # With a folder's descriptor, which it ignores, Python has the link followed.
        os.link(f"/proc/self/fd/{self.new}", aside, src_dir_fd=self.new)
        try:
            _exchange(aside, self.path)
        except OSError:
            os.unlink(aside)
            raise
        outcome = self._carry_over(aside, waits)
        leases.release(self.new)
        durable.sync(Path(aside).parent)
        time.sleep(waits.for_late_opens)
        if os.path.lexists(aside):
            retire(aside, self.old if self._is_at(aside) else self.new, self.path, waits)
        return outcome

    def _carry_over(self, aside: str, waits: Waits) -> Outcome:
        is_replaced = not self._is_at(aside)  # by the application, in the last instant
        if is_replaced or not leases.take(self.old, waits.for_a_close):
            _exchange(aside, self.path)
            return "changed" if is_replaced else "open"
        if not self.was.starts(self.old):
            # The application wrote it anew. Its next open may be waiting at the new file already.
            os.ftruncate(self.new, 0)
            _append(self.old, 0, self.new)
            os.unlink(aside)
            return "changed"
        if _append(self.old, self.was.size, self.new):
            os.ftruncate(self.old, self.was.size)  # or it would be carried over twice
        leases.release(self.old)
        return "done"

    def _is_at(self, name: str) -> bool:
        with suppress(FileNotFoundError):
            return os.path.samestat(os.fstat(self.old), os.lstat(name))
        return False


def aside_prefix(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(folder, f".memwarden-{zlib.crc32(os.fsencode(name)):08x}-")


def retire(aside: str, file: int, path: str, waits: Waits) -> None:
    """Remove a file aside, once what was appended to it is at `path`. It stays if it is still
    open, or was changed in another way."""
    inode, *marks = map(int, aside.removeprefix(aside_prefix(path)).split("-"))
    held = Content(*(marks[:3] if os.fstat(file).st_ino == inode else marks[3:]))
    if leases.take(file, waits.for_a_close) and held.starts(file):
        if os.fstat(file).st_size > held.size:
            with open(path, "ab") as live:
                _append(file, held.size, live.fileno())
        durable.remove(Path(aside))


def _append(source: int, start: int, target: int) -> bool:
    """In one write, so that no other writer's line comes between the halves of one."""
    with open(source, "rb", closefd=False) as file, open(target, "ab", closefd=False) as out:
        file.seek(start)
        written = out.write(file.read())
    os.fsync(target)
    return bool(written)


def _exchange(one: str, other: str) -> None:
    renameat2 = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)
    names = _AT_FDCWD, os.fsencode(one), _AT_FDCWD, os.fsencode(other)
    if not renameat2 or renameat2(*names, _RENAME_EXCHANGE):
        code = ctypes.get_errno() if renameat2 else errno.ENOSYS
        raise OSError(code, os.strerror(code))


def _make_all(exchanges: list[Exchange], waits: Waits) -> Outcome:
    """In order, up to the first that fails."""
    try:
        outcomes = (each.make(waits) for each in exchanges)
        return next((each for each in outcomes if each != "done"), "done")
    except OSError as error:
        if error.errno in (errno.EINVAL, errno.ENOSYS):
            return "unsupported"
        sys.exit(error.strerror)


if __name__ == "__main__":
    given, seconds = json.loads(sys.argv[1])
    due = [Exchange(path, old, new, Content(*a), Content(*b)) for path, old, new, a, b in given]
    print(_make_all(due, Waits(*seconds)))
