"""Locks that end with their holder: a file's, and on PostgreSQL the database's as well.

PostgreSQL also frees a lock whose connection is lost while the holder runs on. So a holder has a
*claim*, which each of its transactions confirms, and a new holder waits for the last one's write.
"""

import hashlib
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import Connection, func, select, text
from sqlalchemy.exc import SQLAlchemyError

from control.base.claims import Claim, as_bigint
from control.base.db import Database
from control.base.errors import Problem
from control.base.flock import try_lock

POLL_SECONDS = 0.01
DATABASE_POLL_SECONDS = 0.02
_TAKEN = text("""
SELECT (classid::bigint << 32) | objid::bigint FROM pg_locks
WHERE locktype = 'advisory' AND objsubid = 1 AND granted
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
""")


class Busy(Exception):  # noqa: N818
    """Someone else has the lock."""


def key_of(name: str) -> int:
    """Two releases may run at once, so neither this nor a lock's name can change."""
    return int.from_bytes(hashlib.sha256(f"memwarden {name}".encode()).digest()[:8]) >> 1


def taken(data: Database) -> set[int]:
    """The keys of PostgreSQL's locks that are held now. Looking takes none of them."""
    with data.read() as connection:
        return set(connection.scalars(_TAKEN))


@contextmanager
def held(
    data: Database, folder: Path, name: str, wait: float | None = None, sharing: str | None = None
) -> Iterator[None]:
    """Raises `Busy` after waiting that many seconds. None waits for good.

    `sharing` names a wider lock, whose holder keeps out all who share it.
    """
    deadline = time.monotonic() + (float("inf") if wait is None else wait)
    with ExitStack() as stack:
        if sharing:
            wider = stack.enter_context((folder / f"{sharing}.lock").open("a"))
            _until(deadline, partial(try_lock, wider, shared=True), POLL_SECONDS)
        # The file comes first, so that of a machine's waiters only one takes up a connection.
        file = FileLock(folder / f"{name}.lock")
        try:
            stack.enter_context(file.acquire(-1 if wait is None else wait, POLL_SECONDS))
        except Timeout:
            raise Busy from None
        if not data.is_sqlite:
            stack.enter_context(_claimed(data, name, deadline, sharing))
        yield


@contextmanager
def or_else(lock: AbstractContextManager[None], refusal: Problem) -> Iterator[None]:
    """For a request. A `Busy` from within the block is about another lock, and passes."""
    with ExitStack() as stack:
        try:
            stack.enter_context(lock)
        except Busy:
            raise refusal from None
        yield


def named(kind: str, what: str) -> str:
    """A lock's name is a file's, and `what` may be any text."""
    return f"{kind}-{hashlib.sha256(what.encode(errors='surrogateescape')).hexdigest()[:16]}"


def _until(deadline: float, take: Callable[[], object], pause: float) -> None:
    while not take():
        if time.monotonic() >= deadline:
            raise Busy
        time.sleep(pause)


@contextmanager
def session(data: Database) -> Iterator[Connection]:
    """A connection for locks, all of which end with the block."""
    with data.engine.connect() as connection:
        try:
            yield connection
        finally:
            try:
                connection.execute(select(func.pg_advisory_unlock_all()))
            except SQLAlchemyError:
                connection.invalidate()  # it must not return to the pool with a lock


@contextmanager
def _claimed(data: Database, name: str, deadline: float, sharing: str | None) -> Iterator[None]:
    claim, claims = Claim(secrets.randbits(63), key_of(f"{name} fence")), data.claims.held
    with session(data) as connection:
        for take in (
            *([func.pg_try_advisory_lock_shared(as_bigint(key_of(sharing)))] if sharing else []),
            func.pg_try_advisory_lock(as_bigint(key_of(name))),
            func.pg_try_advisory_xact_lock(as_bigint(claim.fence)),  # and freed at once
            func.pg_try_advisory_lock(as_bigint(claim.token)),
        ):
            _until(deadline, partial(connection.scalar, select(take)), DATABASE_POLL_SECONDS)
        claims.append(claim)
        try:
            yield
        finally:
            claims.remove(claim)
