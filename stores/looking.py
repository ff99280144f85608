"""A look at another program's store, which changes no byte of it and leaves no file beside it.

Some engines write even when they are only asked to read: they replay a log, or flush on closing.
Within `only()`, connectors open those in a way that cannot write.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_is_on = ContextVar("looking", default=False)


def is_on() -> bool:
    return _is_on.get()


@contextmanager
def only() -> Iterator[None]:
    """Around sessions in which nothing is changed, such as those that count a new store."""
    before = is_on()
    _is_on.set(True)
    try:
        yield
    finally:
        _is_on.set(before)


def open_sqlite(path: Path, timeout: float) -> sqlite3.Connection:
    """A writer would merge a log that it finds into the file. A reader would leave an empty log
    behind where there was none, which a writer removes again."""
    found = {each for each in ("wal", "shm", "journal") if Path(f"{path}-{each}").exists()}
    options = "mode=ro&readonly_shm=1" if is_on() and found - {"shm"} else "mode=rw"
    if lacks_index := is_on() and found == {"wal"}:  # as in a copy; it is then built in memory
        options = "mode=ro&vfs=unix-none"
    db = sqlite3.connect(
        f"{path.as_uri()}?{options}", timeout=timeout, isolation_level=None, uri=True
    )
    if lacks_index:
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
    return db
