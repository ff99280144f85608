"""Brings a database up to the code's version, in one transaction."""

from pathlib import Path
from typing import Literal

from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from control.db import Database
from control.errors import SetupError

Chain = Literal["data", "keys"]


def alembic_config(chain: Chain) -> Config:
    folder = Path(__file__).parent
    config = Config()
    config.set_main_option("path_separator", "newline")
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    config.set_main_option("version_locations", str(folder / chain).replace("%", "%%"))
    return config


def upgrade(database: Database, chain: Chain) -> None:
    config = alembic_config(chain)
    with database.write() as connection:
        config.attributes["connection"] = connection
        try:
            command.upgrade(config, "head")
        except CommandError:
            # The chains' versions have different names, so swapped files end up here too.
            raise SetupError(
                f"The {chain} database is of another kind, or from a newer memwarden."
            ) from None
