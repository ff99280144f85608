"""Clears a SQLite database of deleted rows' bytes without rewriting it, while others use it.

`secure_delete` zeroes a row where it lies. That leaves two copies: the write-ahead log's, and any
that SQLite left in a page's unallocated middle when it moved the row to another page. No statement
short of VACUUM reaches the second, so this writes zeros there itself, and to no byte that SQLite
reads. It does so only while no checkpoint can write the file. See sqlite.org/fileformat.html.

Only the standard library is imported, for a child process to start quickly.
"""

import os
import sqlite3
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

from control.base.turns import Turns

WAIT_SECONDS = 30  # for readers that still see the deleted rows
PATIENCE_SECONDS = 0.05  # of the first attempt, under the write lock
# A page of a tree begins with its kind. Any other begins with a page's number, which below this
# cannot be taken for a kind.
MAX_PAGES = 2**25
_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}  # by kind
_LOG_HEADER_BYTES, _FRAME_HEADER_BYTES = 32, 24
_CHILD = (
    "import sys; sys.path.append(sys.argv[1]); from control.base.scrubbing import _clear;"
    "sys.exit(not _clear(sys.argv[2], float(sys.argv[3])))"
)


def clear_pages(file: Path) -> bool:
    """In a child, since closing the file here would cancel this process's locks on it."""
    errand = [_CHILD, str(Path(__file__).parents[2]), str(file), str(WAIT_SECONDS)]
    return subprocess.run([sys.executable, "-I", "-S", "-c", *errand]).returncode == 0


def empty_log(file: Path, turns: Turns, seconds: float) -> bool:
    with _connect(file) as db:

        def truncate(patience: float) -> bool:
            db.execute(f"PRAGMA busy_timeout = {patience * 1000:.0f}")
            with turns.among_threads(), turns.among_processes():
                return not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

        return _between_readers(db, truncate, seconds)


def _clear(path: str, seconds: float) -> bool:
    file, turns = Path(path).resolve(), Turns(Path(path))  # the log lies beside the real file
    with file.open("r+b") as raw, _connect(file) as db:
        [size] = db.execute("PRAGMA page_size").fetchone()

        def attempt(patience: float) -> bool:
            with _connect(file) as reader:
                with _locked(file, turns):
                    if not _checkpoint(db, patience):
                        return False
                    # No checkpoint passes a reader, so the file stays as it is while this lasts.
                    reader.execute("BEGIN")
                    reader.execute("SELECT count(*) FROM sqlite_master").fetchone()
                pages = file.stat().st_size // size
                if pages >= MAX_PAGES:
                    return False
                _zero_unallocated(raw.fileno(), size, range(1, pages + 1))
                # What was written meanwhile went to the log, with whatever its page had in it.
                with _locked(file, turns) as writer:
                    reader.execute("ROLLBACK")
                    written = set(_pages_in_log(file, size))
                    if not _checkpoint(db, patience) or file.stat().st_size >= MAX_PAGES * size:
                        return False
                    _zero_unallocated(raw.fileno(), size, written)
                    # A commit makes every other connection drop the pages that it has cached.
                    [version] = writer.execute("PRAGMA user_version").fetchone()
                    writer.execute(f"PRAGMA user_version = {version}")
                    writer.execute("COMMIT")
            return True

        return _between_readers(db, attempt, seconds)


def _zero_unallocated(file: int, size: int, pages: Iterable[int]) -> None:
    for number in pages:
        page = os.pread(file, size, offset := (number - 1) * size)
        # The first page, of the schema, begins with a letter.
        if len(page) == size and (header := _HEADER_BYTES.get(page[0])):
            cells, content = struct.unpack_from(">HH", page, 3)
            start, end = header + 2 * cells, content or 65536
            if start < end <= size and page[start:end] != (zeros := bytes(end - start)):
                os.pwrite(file, zeros, offset + start)
    os.fsync(file)


def _pages_in_log(file: Path, size: int) -> Iterator[int]:
    with open(f"{file}-wal", "rb") as log:
        for offset in count(_LOG_HEADER_BYTES, _FRAME_HEADER_BYTES + size):
            if not (number := os.pread(log.fileno(), 4, offset)):
                return
            yield int.from_bytes(number) or 1


def _between_readers(db: sqlite3.Connection, step: Callable[[float], bool], seconds: float) -> bool:
    """A long reader is waited for without the lock. Short ones get longer with each attempt."""
    deadline, attempts = time.monotonic() + seconds, count(1)
    while _checkpoint(db, deadline - time.monotonic()):
        if step(next(attempts) * PATIENCE_SECONDS):
            return True
        if time.monotonic() >= deadline:
            break
        time.sleep(4 * PATIENCE_SECONDS)
    return False


def _checkpoint(db: sqlite3.Connection, seconds: float) -> bool:
    """Whether all that was committed before the call has reached the database's own file."""
    deadline, wanted = time.monotonic() + seconds, sys.maxsize
    while True:
        busy, logged, copied = db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
        if not busy and copied >= (wanted := min(wanted, logged)):  # a log may start again
            return True
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.005)


@contextmanager
def _locked(file: Path, turns: Turns) -> Iterator[sqlite3.Connection]:
    with _connect(file) as writer:
        with turns.among_processes():
            writer.execute("BEGIN IMMEDIATE")
        yield writer


@contextmanager
def _connect(file: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(file, WAIT_SECONDS, isolation_level=None)) as db:
        db.execute("PRAGMA synchronous = FULL")
        yield db
