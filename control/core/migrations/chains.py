"""Runs Alembic's two chains."""

from functools import cache
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection, NullPool, create_engine, inspect

from control.base.errors import SetupError
from control.core.migrations import wall
from control.core.migrations.versions import VERSION_TABLE, Chain


def alembic_config(chain: Chain) -> Config:
    folder = Path(__file__).parent
    config = Config()
    config.set_main_option("path_separator", "newline")
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    config.set_main_option("version_locations", str(folder / chain).replace("%", "%%"))
    return config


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


@cache
def table_names(chain: Chain, revision: str = "head") -> frozenset[str]:
    """The tables that the migrations make. A database may hold others, which are not ours."""
    with create_engine("sqlite://", poolclass=NullPool).connect() as connection:
        migrate(connection, chain, revision)
        return frozenset(inspect(connection).get_table_names()) - {VERSION_TABLE}
