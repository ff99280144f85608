"""A lock holder's claim, which each of its transactions on PostgreSQL confirms."""

import threading
from typing import NamedTuple

from sqlalchemy import BigInteger, ColumnElement, Connection, func, literal, select

from control.base.errors import Problem


class Claim(NamedTuple):
    token: int  # a random lock of the holder's session, so it is free once that session has ended
    fence: int  # shared by the holder's writes


class Claims(threading.local):
    """This thread's, in one database."""

    def __init__(self) -> None:
        self.held: list[Claim] = []

    def confirm(self, connection: Connection, *, writing: bool) -> None:
        for claim in self.held:
            if writing:
                connection.execute(
                    select(func.pg_advisory_xact_lock_shared(as_bigint(claim.fence)))
                )
            if connection.scalar(
                select(func.pg_try_advisory_xact_lock_shared(as_bigint(claim.token)))
            ):
                detail = "The work lost its lock with a database connection, and was stopped."
                raise Problem(503, "lock_lost", detail, retry_after=5)


def as_bigint(key: int) -> ColumnElement[int]:
    return literal(key, BigInteger)
