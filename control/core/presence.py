"""Says whether an installation exists, without making or changing anything.

A mistyped folder must never pass for an installation: it would know no hold and no store.
"""

from collections.abc import Callable

from sqlalchemy import URL, Connection, NullPool, create_engine, inspect, select
from sqlalchemy.exc import DBAPIError

from audit.models import heads
from control.base import db
from control.base.errors import SetupError
from control.core.keys.models import signing_keys
from control.core.settings.config import Config

DATA_FILE, KEYS_FILE = "memwarden.db", "keys.db"


def exists(config: Config) -> bool:
    return has_data(config) and has_key_store(config)


def require(config: Config) -> None:
    found = has_data(config), has_key_store(config)
    data, keys = _shown(_data(config)), _shown(_keys(config))
    if not any(found):
        raise SetupError(
            f"There is no installation at {data} and {keys}. Name yours with --config or "
            "--data-dir, or create one with `memwarden init`. If it was lost, begin with "
            "`memwarden backup restore-keys`."
        )
    if not all(found):
        lost, place, command = (
            ("key store", keys, "restore-keys") if found[0] else ("data", data, "restore")
        )
        raise SetupError(
            f"The installation's {lost} is not at {place}. Check --config and --data-dir. "
            f"If it was lost, use `memwarden backup {command}`."
        )


def has_data(config: Config) -> bool:
    """Tables alone do not count, since a restore that was refused leaves those."""

    def has_a_log(connection: Connection) -> bool:
        has_table = inspect(connection).has_table(heads.name)
        return has_table and bool(connection.scalar(select(heads.c.tenant_id).limit(1)))

    return _ask(_data(config), has_a_log)


def has_key_store(config: Config) -> bool:
    return _ask(_keys(config), lambda connection: inspect(connection).has_table(signing_keys.name))


def _data(config: Config) -> URL:
    return db.locate(config.settings.database_url, config.base, config.data_dir / DATA_FILE)


def _keys(config: Config) -> URL:
    return db.locate(config.settings.key_store_url, config.base, config.data_dir / KEYS_FILE)


def _ask(address: URL, question: Callable[[Connection], bool]) -> bool:
    """Not through `Database`, which would create a SQLite file, or switch another's to WAL."""
    options = {}
    try:
        if file := db.file_of(address):
            file.stat()
            options["timeout"] = db.LOCK_WAIT_SECONDS
        with create_engine(address, poolclass=NullPool, connect_args=options).connect() as opened:
            db.confine(opened, db.EVERY_TENANT)
            return question(opened)
    except FileNotFoundError:
        return False
    except (OSError, DBAPIError) as error:
        raise db.unusable(error) from None


def _shown(address: URL) -> str:
    """Without the login and the options, as either may hold a password."""
    place = URL.create(
        "postgresql", host=address.host, port=address.port, database=address.database
    )
    return str(db.file_of(address) or place)
