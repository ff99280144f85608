"""A connection that gives up on a silent server. libpq would wait for good, and the server's own
`statement_timeout` is of no use when nothing gets through."""

import math
import time
from collections.abc import Generator
from contextlib import suppress
from typing import Any

import psycopg

from stores import deadline


class SilenceTimeout(psycopg.OperationalError):
    pass


class Bounded(psycopg.Connection[tuple[Any, ...]]):
    """It keeps the deadline that was in force when it was made."""

    seconds = deadline.DEFAULT_SECONDS

    @classmethod
    def connect(cls, *arguments: Any, **options: Any) -> Any:
        options.setdefault("connect_timeout", math.ceil(deadline.to_connect()))
        connection = super().connect(*arguments, **options)
        connection.seconds, connection._login = deadline.seconds(), (arguments, options)
        return connection

    _login: tuple[tuple[Any, ...], dict[str, Any]]

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        return super().wait(self._watched(gen), *arguments, **options)

    def is_worth_waiting_for(self, silences: int) -> bool:
        """Asked each time that another deadline has passed without a byte."""
        return False

    def ask_aside(self, query: str) -> bool:
        """Whether the server says yes on another connection. One that is full is at least there."""
        arguments, options = self._login
        try:
            with deadline.of(self.seconds), Bounded.connect(*arguments, **options) as other:
                return bool(other.execute(query).fetchone()[0])
        except psycopg.Error as error:
            return "too many" in str(error) or "connection slots" in str(error)

    def _watched(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """psycopg wakes a waiting generator ten times a second, with 0 if nothing has come."""
        since, silences = time.monotonic(), 0
        try:
            wanted = next(steps)
            while True:
                if ready := (yield wanted):
                    since = time.monotonic()
                elif time.monotonic() - since > self.seconds:
                    if not self.is_worth_waiting_for(silences := silences + 1):
                        self._give_up()
                    since = time.monotonic()
                wanted = steps.send(ready)
        except StopIteration as end:
            return end.value

    def _give_up(self) -> None:
        with suppress(psycopg.Error):  # or a statement that is only slow would keep its locks
            self.cancel_safe(timeout=min(self.seconds, 2))
        self.pgconn.finish()
        raise SilenceTimeout("the server did not answer in time")
