"""How long a store's client waits for one answer. A connector gives `seconds()` to its client."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

DEFAULT_SECONDS = 60.0
SLOW_SECONDS = 300.0  # the default for products that index or summarise before they answer
REWRITE_FACTOR = 30  # a statement that rewrites a whole table gets this many deadlines
_CONNECT_SECONDS = 10.0
_seconds = ContextVar("seconds", default=DEFAULT_SECONDS)


def seconds() -> float:
    """The `timeout_seconds` of the store that is being called."""
    return _seconds.get()


def to_connect() -> float:
    return min(seconds(), _CONNECT_SECONDS)


@contextmanager
def of(limit: float) -> Iterator[None]:
    before = seconds()
    _seconds.set(limit)
    try:
        yield
    finally:
        _seconds.set(before)  # not `reset`: a generator may be closed in another context


def is_timeout(error: BaseException | None) -> bool:
    """Whether a deadline is behind it. Each client has a class of its own, and some wrap it."""
    for _ in range(20):  # a chain may be a circle
        if error is None:
            break
        if "Timeout" in type(error).__name__:  # not its bases': urllib3's refusal has one
            return True
        if type(error).__module__.startswith("grpc") and "DEADLINE_EXCEEDED" in str(error):
            return True
        error = error.__cause__ or error.__context__
    return False
