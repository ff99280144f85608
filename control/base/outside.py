"""Every call that leaves the process goes through a `Dependency`, so that one which hangs stops
only those who need it, and not for long."""

import threading
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeVar

import structlog

from control.base import baton
from stores.deadline import is_timeout

Answer = TypeVar("Answer")

failure_listeners: list[Callable[[str], None]] = []  # each is told the dependency's name
_is_locked = ContextVar("is_locked", default=False)
_is_alone = ContextVar("is_alone", default=False)


def write_lock() -> AbstractContextManager[None]:
    """Marks a block for which other writers may be waiting."""
    return _setting(_is_locked)


def alone() -> AbstractContextManager[None]:
    """Marks a block in which nothing is served, so that nobody waits for its locks."""
    return _setting(_is_alone)


@contextmanager
def _setting(flag: ContextVar[bool]) -> Iterator[None]:
    before = flag.get()
    flag.set(True)
    try:
        yield
    finally:
        flag.set(before)


def expect_no_lock(name: str) -> None:
    if _is_locked.get() and not _is_alone.get():
        called_under_lock(name)


def called_under_lock(name: str) -> None:
    """A bug, on which any test fails. In service, a slow answer is better than none."""
    frames = [f"{each.filename}:{each.lineno} {each.name}" for each in traceback.extract_stack()]
    structlog.get_logger().error("called under a write lock", dependency=name, frames=frames)


class Paused(Exception):  # noqa: N818
    """The dependency failed a moment ago, and was not asked."""


class Dependency:
    """A circuit breaker: after `tolerance` failures in a row, nobody waits for it for a while.

    By default only a timeout is a failure, as any other error has kept nobody waiting.
    """

    def __init__(
        self,
        name: str,
        pause_seconds: float,
        tolerance: int = 1,
        is_failure: Callable[[Exception], bool] = is_timeout,
    ) -> None:
        self.name, self._pause_seconds = name, pause_seconds
        self._tolerance, self._is_failure = tolerance, is_failure
        self._failures, self._paused_until = 0, 0.0

    @property
    def is_paused(self) -> bool:
        return time.monotonic() < self._paused_until

    @contextmanager
    def watching(self, *, insist: bool = False) -> Iterator[None]:
        """For a client with deadlines of its own. Raises `Paused`, unless the caller insists."""
        expect_no_lock(self.name)
        baton.pass_on()
        if self.is_paused and not insist:
            raise Paused
        try:
            yield
        except Exception as error:
            if self._is_failure(error):
                self._fail(error)
            raise
        self._failures = 0

    def call(self, work: Callable[[], Answer], seconds: float) -> Answer:
        """Raises `Paused` or `TimeoutError`. The deadline also covers name look-ups, the client's
        retries and an answer that trickles."""
        with self.watching():
            if self._failures < self._tolerance or not self._pause_seconds:
                return _within(seconds, work)
            self._paused_until = time.monotonic() + seconds  # one caller finds out if it is back
            try:
                return _within(seconds, work)
            finally:
                self._paused_until = 0.0

    def _fail(self, error: Exception) -> None:
        self._failures += 1
        if self._failures >= self._tolerance:
            self._paused_until = time.monotonic() + self._pause_seconds
        structlog.get_logger().error(
            "dependency failed",
            dependency=self.name,
            error="Timeout" if is_timeout(error) else type(error).__name__,
            paused=self.is_paused,
        )
        for tell in failure_listeners:
            tell(self.name)


def _within(seconds: float, work: Callable[[], Answer]) -> Answer:
    answer: Future[Answer] = Future()

    def run() -> None:
        try:
            answer.set_result(work())
        except Exception as error:
            answer.set_exception(error)

    # Not an executor's thread, which a process would wait for at its exit.
    threading.Thread(target=run, name="outside", daemon=True).start()
    return answer.result(seconds)
