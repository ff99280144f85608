"""Reading a store that is not attached yet, which must be left exactly as it was."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_LOOKING = ContextVar("looking", default=False)


@contextmanager
def only_looking() -> Iterator[None]:
    """Sessions that open within it tidy nothing up, as SQLite would with a log that it finds."""
    token = _LOOKING.set(True)
    try:
        yield
    finally:
        _LOOKING.reset(token)


def is_only_looking() -> bool:
    return _LOOKING.get()
