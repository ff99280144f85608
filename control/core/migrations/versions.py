"""Which version a database has, without loading Alembic."""

from functools import cache
from pathlib import Path
from typing import Literal

from sqlalchemy import Connection, inspect

Chain = Literal["data", "keys"]


VERSION_TABLE = "alembic_version"


@cache
def head(chain: Chain) -> str:
    """A migration's file starts with its number."""
    return f"{chain}_{max(each.name for each in Path(__file__).with_name(chain).glob('*.py'))[:4]}"


def version_of(connection: Connection) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    return connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()
