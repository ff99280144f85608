"""Guards the database's file, which one process at a time may have open."""

import ctypes
import fcntl
import os
import struct
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import ladybug

from stores import leases
from stores.contract import StoreError
from stores.ladybug.graph import Graph, opened
from stores.ladybug.magic import MAGIC

IN_USE = "another program has this Ladybug database open; stop it and erase again"
M_PERTURB = -6  # glibc fills new memory with the complement of this option's value
_HEADER = struct.Struct("<4sQ")
# The engine's lock does not stop a second thread, and ends when the process closes any
# descriptor of the file.
_turns: dict[Path, threading.RLock] = defaultdict(threading.RLock)


def log_of(path: Path) -> Path:
    return Path(f"{path}.wal")


@contextmanager
def existing(path: Path, memory_mb: int) -> Iterator[Graph]:
    with _turns[path]:
        with locked(path) as file:
            magic, version = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size))
        if magic != MAGIC:
            raise StoreError("the file at the configured path is not a Ladybug database")
        if version != ladybug.Database.get_storage_version():
            # The engine would upgrade the file, and the application could no longer open it.
            raise StoreError(
                "the database is in another release's format; give memwarden the release of "
                "ladybug that the application has"
            )
        stack = ExitStack()
        try:
            yield stack.enter_context(opened(path, memory_mb))
        finally:
            with zeroed_memory():  # even after a mere read, closing writes the first page
                stack.close()


@contextmanager
def zeroed_memory() -> Iterator[None]:
    """The engine writes the unused part of a page as it finds it, which may be with the subject's
    text or id. Without glibc, only the residue search notices that."""
    mallopt = getattr(ctypes.CDLL(None), "mallopt", lambda *_: 0)
    mallopt(M_PERTURB, 0xFF)
    try:
        yield
    finally:
        mallopt(M_PERTURB, 0)


@contextmanager
def locked(path: Path) -> Iterator[BinaryIO]:
    """Hold the engine's own lock, without the engine. Do not open the file a second time."""
    if not path.is_file():
        raise StoreError("there is no Ladybug database at the configured path")
    with _turns[path], path.open("r+b") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            raise StoreError(IN_USE) from None
        if _has_readers(file) or not os.path.samestat(os.fstat(file.fileno()), path.stat()):
            raise StoreError(IN_USE)
        yield file


def _has_readers(file: BinaryIO) -> bool:
    """A read-only opener takes no lock."""
    with suppress(leases.NoLeasesError):
        return leases.is_open_elsewhere(file)
    return False
