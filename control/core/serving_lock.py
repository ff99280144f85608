"""Servers share a lock that a restore needs to itself. It ends with the process that holds it."""

import fcntl
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO

from sqlalchemy import Connection, func, select
from sqlalchemy.exc import SQLAlchemyError

from control.base import locks, outside
from control.base.db import Database
from control.base.errors import Problem, SetupError
from control.base.flock import try_lock
from control.core.settings.config import Config

# On PostgreSQL a replica may run on another machine, so the database keeps the lock too.
_ADVISORY_LOCK = int.from_bytes(b"mw-serve")
_RUNNING = "A server is running on this data. Stop every one, then restore."
WATCH_SECONDS = 1.0


@contextmanager
def serving(config: Config, data: Database) -> Iterator[None]:
    """Waits for a restore that is under way."""
    with _file(config) as file, ExitStack() as held:
        fcntl.flock(file, fcntl.LOCK_SH)
        if not data.is_sqlite:
            held.enter_context(_kept(data))
        yield


@contextmanager
def alone(config: Config, data: Database) -> Iterator[None]:
    with _file(config) as file, ExitStack() as held:
        if not try_lock(file):
            raise SetupError(_RUNNING)
        if not data.is_sqlite:
            connection = held.enter_context(locks.session(data))
            if not connection.scalar(select(func.pg_try_advisory_lock(_ADVISORY_LOCK))):
                raise SetupError(_RUNNING)
        with outside.alone():
            yield


def is_served_from_elsewhere(config: Config, data: Database) -> bool:
    """Whether a server runs on this database, and none of them on this data folder."""

    def is_served() -> bool:
        return _ADVISORY_LOCK in locks.taken(data)

    if data.is_sqlite or not is_served():
        return False
    with _file(config) as file:
        return try_lock(file) and is_served()  # unless one has stopped in between


def _file(config: Config) -> IO[str]:
    return (config.data_dir / "serving.lock").open("a")


@contextmanager
def _kept(data: Database) -> Iterator[None]:
    """Takes the lock again whenever its connection is lost, as when PostgreSQL restarts."""
    stopping, held = threading.Event(), ExitStack()

    def take() -> Connection:
        connection = held.enter_context(locks.session(data))
        connection.execute(select(func.pg_advisory_lock_shared(_ADVISORY_LOCK)))
        return connection

    def watch(connection: Connection) -> None:
        while not stopping.wait(WATCH_SECONDS):
            try:
                connection.execute(select(1))
            except SQLAlchemyError:
                held.close()
                with suppress(SQLAlchemyError, Problem):
                    connection = take()

    with held:
        watcher = threading.Thread(target=watch, args=[take()], name="serving", daemon=True)
        watcher.start()
        try:
            yield
        finally:
            stopping.set()
            watcher.join(5 * WATCH_SECONDS)
