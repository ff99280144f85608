"""Brings a database up to the code's version, in one transaction."""

from functools import cache
from pathlib import Path
from typing import Literal

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError
from sqlalchemy import Connection, NullPool, create_engine, event, func, inspect, select

from control.base.db import Database
from control.base.errors import Problem, SetupError
from control.core import queue
from control.core.migrations import wall

Chain = Literal["data", "keys"]
VERSION_TABLE = "alembic_version"
NEWER = "database_newer"
_ADVISORY_LOCK = int.from_bytes(b"mw-chain")


def alembic_config(chain: Chain) -> Config:
    folder = Path(__file__).parent
    config = Config()
    config.set_main_option("path_separator", "newline")
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    config.set_main_option("version_locations", str(folder / chain).replace("%", "%%"))
    return config


def upgrade(database: Database, chain: Chain) -> None:
    with database.write() as connection:
        if not database.is_sqlite:  # replicas on other machines may be starting too
            connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
        migrate(connection, chain)
        if chain == "data" and not database.is_sqlite:
            queue.install(connection)


def require_current(database: Database, chain: Chain) -> None:
    """For a running server, whose database a newer release may have migrated since it started.
    This one may not know its holds or restrictions, so it gets no further connection."""
    with database.read() as connection:
        revision = connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()
    if revision == _head(chain):
        return

    def refuse(*_: object) -> None:
        detail = f"The {chain} database was migrated by another release than this server's."
        raise Problem(503, NEWER, detail)

    event.listen(database.engine, "do_connect", refuse)
    database.close()  # and with it the pool's connections
    refuse()


@cache
def _head(chain: Chain) -> str | None:
    return ScriptDirectory.from_config(alembic_config(chain)).get_current_head()


def migrate(connection: Connection, chain: Chain, revision: str = "head") -> None:
    config = alembic_config(chain)
    config.attributes["connection"] = connection
    try:
        command.upgrade(config, revision)
    except CommandError:
        # The chains' versions have different names, so swapped files end up here too.
        raise SetupError(
            f"The {chain} database is of another kind, or from a newer memwarden."
        ) from None
    if revision == "head" and connection.dialect.name == "postgresql":
        wall.put_up(connection, table_names(chain))


def revision_of(connection: Connection) -> str:
    return str(MigrationContext.configure(connection).get_current_revision())


@cache
def table_names(chain: Chain, revision: str = "head") -> frozenset[str]:
    """The tables that the migrations make. A database may hold others, which are not ours."""
    with create_engine("sqlite://", poolclass=NullPool).connect() as connection:
        migrate(connection, chain, revision)
        return frozenset(inspect(connection).get_table_names()) - {VERSION_TABLE}
