"""Brings a database up to the code's version, in one transaction."""

from sqlalchemy import event, func, select

from control.base.db import Database
from control.base.errors import Problem
from control.core import queue
from control.core.migrations.versions import Chain, head, version_of

NEWER = "database_newer"


_ADVISORY_LOCK = int.from_bytes(b"mw-chain")


def upgrade(database: Database, chain: Chain) -> None:
    with database.write() as connection:
        if not database.is_sqlite:  # replicas on other machines may be starting too
            connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
        elif version_of(connection) == head(chain):
            return
        from control.core.migrations.chains import migrate  # loads Alembic

        migrate(connection, chain)
        if chain == "data" and not database.is_sqlite:
            queue.install(connection)


def require_current(database: Database, chain: Chain) -> None:
    """For a running server, whose database a newer release may have migrated since it started.
    This one may not know its holds or restrictions, so it gets no further connection."""
    with database.read() as connection:
        revision = version_of(connection)
    if revision == head(chain):
        return

    def refuse(*_: object) -> None:
        detail = f"The {chain} database was migrated by another release than this server's."
        raise Problem(503, NEWER, detail)

    event.listen(database.engine, "checkout", refuse)
    database.close()  # and with it the pool's connections
    refuse()
