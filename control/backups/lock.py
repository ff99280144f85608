"""Servers share a lock that a restore needs to itself. It ends with the process that holds it."""

import fcntl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from sqlalchemy import Function, func, select
from sqlalchemy.exc import DBAPIError

from control.config import Config
from control.db import Database
from control.errors import SetupError

# On PostgreSQL a replica may run on another machine, so the database keeps the lock too.
_ADVISORY_LOCK = int.from_bytes(b"mw-serve")
_RUNNING = "A server is running on this data. Stop every one, then restore."


@contextmanager
def serving(config: Config, data: Database) -> Iterator[None]:
    """Waits for a restore that is under way."""
    with (config.data_dir / "serving.lock").open("a") as file, _session(data) as run:
        fcntl.flock(file, fcntl.LOCK_SH)
        run(func.pg_advisory_lock_shared(_ADVISORY_LOCK))
        yield


@contextmanager
def alone(config: Config, data: Database) -> Iterator[None]:
    with (config.data_dir / "serving.lock").open("a") as file, _session(data) as run:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SetupError(_RUNNING) from None
        if not run(func.pg_try_advisory_lock(_ADVISORY_LOCK)):
            raise SetupError(_RUNNING)
        yield


@contextmanager
def _session(data: Database) -> Iterator[Callable[[Function[Any]], object]]:
    if data.is_sqlite:
        yield lambda _: True
        return
    with data.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        try:
            yield lambda call: connection.scalar(select(call))
        finally:
            with suppress(DBAPIError):  # a lost connection has lost its locks
                connection.execute(select(func.pg_advisory_unlock_all()))
