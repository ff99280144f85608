"""A look at another program's store, which changes no byte of it and leaves no file beside it.

Some engines write even when they are only asked to read: they replay a log, or flush on closing.
Within `only()`, connectors open those in a way that cannot write.
"""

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


def sqlite_options(path: Path) -> str:
    """The query of the URI with which to open a SQLite file.

    A writer would merge a log that it finds into the file. A reader would leave an empty log
    behind where there was none, which a writer removes again.
    """
    if not (is_on() and any(Path(f"{path}-{each}").exists() for each in ("wal", "journal"))):
        return "mode=rw"
    return "mode=ro&readonly_shm=1" if Path(f"{path}-shm").exists() else "mode=ro"
