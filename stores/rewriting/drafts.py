"""Reads files and writes their next content, which then takes their place whole or not at all."""

import errno
import fcntl
import json
import os
import stat
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from stores import deadline, durable, leases
from stores.contract import StoreError
from stores.file_tree import FOLDER, adopt, opened
from stores.rewriting import exchange
from stores.rewriting.exchange import Content, Exchange, Waits

WAITS = Waits(for_a_close=2, for_late_opens=0.25)
ATTEMPTS = 3
IN_USE = (
    "another program has the file open, and would lose what it writes next; "
    "stop it, or have it close the file, and erase again"
)
UNKNOWN = (
    "the system cannot tell whether a program has the file open; run memwarden on Linux as the "
    "file's owner, or stop the program and set assume_stopped"
)
CHANGING = "a program keeps writing the file anew; stop it and erase again"
LINKED = "the file has another hard link, which would keep all that it holds; remove that link"
NOT_OURS = "a new file cannot be given this one's owner and group; run memwarden as its owner"
CUT_SHORT = "the rewrite was cut short"
_DRAFT = "draft"
_ACL = "system.posix_acl_access"


class RewriteRefusedError(StoreError):
    """The file is as it was."""


class Draft:
    """Read the file to its end, and write what it is to hold. Unless written, it stays as it is."""

    def __init__(self, path: Path, stack: ExitStack, *, assume_stopped: bool) -> None:
        self.path, self._stack, self._assume_stopped = path, stack, assume_stopped
        self._old = stack.enter_context(path.open("r+b", buffering=0))
        self._new: IO[bytes] | None = None
        self._was, self._is_now = Content.before_reading(self._old.fileno()), Content()
        self._name: Path | None = None  # only where a file cannot be without one

    def read(self, size: int = -1) -> bytes:
        data = self._old.read(size)
        self._was = self._was.plus(data)
        return data

    def write(self, data: bytes) -> None:
        self._new = self._new or self._create()
        self._new.write(data)
        self._is_now = self._is_now.plus(data)

    def finish(self) -> Exchange | None:
        """What is left to do, if anything."""
        if self._new is None:
            return None
        self._new.flush()
        os.fsync(self._new)
        old = self._old.fileno()
        if self._name is None:
            return Exchange(str(self.path), old, self._new.fileno(), self._was, self._is_now)
        is_same = os.path.samestat(os.fstat(old), self.path.stat()) and self._was.starts(old)
        if not is_same or self._old.read(1):
            raise RewriteRefusedError(CHANGING)
        durable.replace(self.path, draft=self._name)
        return None

    def _create(self) -> IO[bytes]:
        flags = os.O_RDWR | os.O_APPEND
        if reason := obstacle(self._old, assume_stopped=self._assume_stopped):
            raise RewriteRefusedError(reason)
        if self._assume_stopped:
            self._name = _draft_of(self.path)
            self._stack.callback(self._name.unlink, missing_ok=True)
            descriptor = os.open(self._name, flags | os.O_CREAT | os.O_EXCL, 0o600)
        else:
            try:  # without a name, so that a kill leaves nothing
                descriptor = os.open(self.path.parent, flags | os.O_TMPFILE, 0o600)
            except OSError as error:
                if error.errno != errno.EOPNOTSUPP:
                    raise
                raise RewriteRefusedError(UNKNOWN) from None
        new = self._stack.enter_context(open(descriptor, "ab"))  # noqa: SIM115
        _make_alike(descriptor, self._old.fileno())
        return new


def rewrite(
    paths: Sequence[Path], edit: Callable[[list[Draft]], None], *, assume_stopped: bool = False
) -> None:
    """`edit` is called again if a file was written anew meanwhile. The files are replaced in this
    order. A symbolic link stays, and leads to the new file."""
    paths = [each.resolve() for each in paths]
    for _ in range(ATTEMPTS):
        with _turn(paths) as folders, ExitStack() as stack:
            drafts = [Draft(each, stack, assume_stopped=assume_stopped) for each in paths]
            edit(drafts)
            due = [each for draft in drafts if (each := draft.finish())]
            outcome = _exchange(due, folders) if due else "done"
        if outcome == "done":
            return
        if outcome != "changed":
            raise RewriteRefusedError(IN_USE if outcome == "open" else UNKNOWN)
    raise RewriteRefusedError(CHANGING)


def blocks_of(read: Callable[[int], bytes]) -> Iterator[bytes]:
    """Whole lines, many at a time. Only the last may lack its newline."""
    parts = list[bytes]()
    while block := read(exchange.BLOCK):
        if end := block.rfind(b"\n") + 1:
            yield b"".join([*parts, block[:end]])
            parts = []
        parts.append(block[end:])
    if any(parts):
        yield b"".join(parts)


def obstacle(file: IO[bytes], *, assume_stopped: bool) -> str | None:
    """Why it cannot be rewritten now."""
    if os.fstat(file.fileno()).st_nlink > 1:
        return LINKED
    try:
        return IN_USE if leases.is_open_elsewhere(file, WAITS.for_a_close) else None
    except leases.NoLeasesError:
        return None if assume_stopped else UNKNOWN


def left_aside(path: Path) -> list[Path]:
    """What a rewrite that lost its power, or its own process, has left beside a file."""
    prefix = Path(exchange.aside_prefix(str(path.resolve())))
    return sorted(prefix.parent.glob(prefix.name + "*"))


def tidy(paths: Sequence[Path]) -> None:
    if any(map(left_aside, paths)):
        with _turn([each.resolve() for each in paths]):
            pass


@contextmanager
def _turn(paths: Sequence[Path]) -> Iterator[list[int]]:
    """Waits for any other rewrite in these folders, and finishes what an earlier one left."""
    with ExitStack() as stack:
        folders = [
            stack.enter_context(opened(e, FOLDER)) for e in sorted({p.parent for p in paths})
        ]
        for folder in folders:
            _lock(folder)
        for path in paths:
            _draft_of(path).unlink(missing_ok=True)
            for aside in left_aside(path):
                with opened(aside, os.O_RDONLY | os.O_NOFOLLOW) as file:
                    exchange.retire(str(aside), file, str(path), WAITS)
        yield folders


def _lock(folder: int) -> None:
    end = time.monotonic() + deadline.seconds()
    while time.monotonic() < end:
        try:
            return fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.05)
        except OSError:  # a file system without locks has no leases either
            return None
    raise RewriteRefusedError("another program holds a lock on the file's folder")


def _exchange(due: Sequence[Exchange], folders: Sequence[int]) -> str:
    # Not `subprocess.run`, which would kill it at an interrupt.
    with subprocess.Popen(
        [sys.executable, "-SBPm", exchange.__name__, json.dumps([due, WAITS])],
        env={**os.environ, "PYTHONPATH": str(Path(leases.__file__).parents[1])},
        pass_fds=[*folders, *(file for each in due for file in (each.old, each.new))],
        start_new_session=True,  # out of reach of a signal to memwarden's group
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        outcome, error = process.communicate()
    if process.returncode:
        is_plain = error.count("\n") == 1  # a traceback would quote paths
        raise StoreError(f"the system reported: {error.strip()}" if is_plain else CUT_SHORT)
    return outcome.strip()


def _draft_of(path: Path) -> Path:
    return Path(exchange.aside_prefix(str(path)) + _DRAFT)


def _make_alike(new: int, old: int) -> None:
    like = os.fstat(old)
    adopt(new, like, stat.S_IMODE(like.st_mode))
    if ((made := os.fstat(new)).st_uid, made.st_gid) != (like.st_uid, like.st_gid):
        raise RewriteRefusedError(NOT_OURS)
    if sys.platform == "linux":
        with suppress(OSError):  # the folder's default list may let more people read
            os.removexattr(new, _ACL)
        with suppress(OSError):  # not every file system has attributes
            for name in os.listxattr(old):
                with suppress(PermissionError):
                    os.setxattr(new, name, os.getxattr(old, name))
