"""Connections to memwarden's own two databases, on SQLite or PostgreSQL."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Self, TypeVar

from sqlalchemy import (
    URL,
    BigInteger,
    Connection,
    Integer,
    Table,
    bindparam,
    create_engine,
    event,
    func,
    make_url,
    select,
)
from sqlalchemy.exc import DBAPIError

from control.base import outside, scrubbing
from control.base.claims import Claims
from control.base.errors import SetupError
from control.base.prepared import as_sqlalchemy
from control.base.turns import Turns

LOCK_WAIT_SECONDS = 30
SILENCE_SECONDS = 10.0
POOL_SIZE, MOST_CONNECTIONS = 10, 45  # those beyond the pool are closed after each use
SMALL_PAGES = 1000  # a database that is rewritten sooner than a process is started
# SQLite numbers rows by itself only in a column whose type is spelt INTEGER.
SERIAL = BigInteger().with_variant(Integer(), "sqlite")
TENANT_SETTING, EVERY_TENANT = "memwarden.tenant", "*"  # no tenant's id can be that
_CONFINE = select(func.set_config(TENANT_SETTING, bindparam("tenant"), True))
# Row security inflates a plan's estimated cost, and compiling it would take longer than running it.
_ALWAYS = "SET LOCAL jit = off"
# An agent's request only looks rows up by their indexes, and planning that anew would take longer
# than doing it. A plan that is kept must not rest on a table's having been small.
_FOR_LOOK_UPS = "SET LOCAL plan_cache_mode = force_generic_plan; SET LOCAL enable_seqscan = off"

Value = TypeVar("Value")


class Database:
    """Its transactions see every tenant. That is for work across tenants: authentication, finding
    jobs, migrations and backups. All else goes through `of`."""

    _tenant = EVERY_TENANT
    _looks_up = False

    def __init__(
        self, url: str | None, base: Path, default_file: Path, silence: float = SILENCE_SECONDS
    ) -> None:
        address = locate(url, base, default_file)
        file = file_of(address)
        self.is_sqlite = file is not None
        if file and not file.exists():  # opening it here would cancel this process's locks on it
            file.touch(mode=0o600)
        # Parameters are hidden so that no exception or log line can carry a stored value.
        # The connection that was used last is used next, as its cache of pages is the warmest.
        # Transactions are begun explicitly.
        self.engine = create_engine(
            address,
            hide_parameters=True,
            pool_size=POOL_SIZE,
            max_overflow=MOST_CONNECTIONS - POOL_SIZE,
            pool_use_lifo=True,
            isolation_level="AUTOCOMMIT",
        )
        self._turns = Turns(file) if file else None  # PostgreSQL queues those who wait for a lock
        if self.is_sqlite:
            event.listen(self.engine, "connect", _configure_sqlite)
        else:
            event.listen(self.engine, "do_connect", partial(_connect_to_postgresql, silence))
        self.claims = Claims()

    def of(self, tenant: str, *, looks_up: bool = False) -> Self:
        """The same database, in which PostgreSQL shows and accepts only this tenant's rows."""
        confined = object.__new__(type(self))  # as `copy` would, in a fifth of the time
        confined.__dict__ = {**self.__dict__, "_tenant": tenant, "_looks_up": looks_up}
        return confined

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Every statement sees the same state."""
        with self.engine.connect() as connection:
            if self.is_sqlite:
                connection.connection.cursor().execute("BEGIN")  # it takes no lock, so cannot fail
                yield connection
                return
            self._begin_on_postgresql(connection, "ISOLATION LEVEL REPEATABLE READ READ ONLY")
            self.claims.confirm(connection, writing=False)
            yield connection
            # After a rollback psycopg would prepare every statement anew.
            if not connection.invalidated:
                with as_sqlalchemy(connection, "COMMIT"):
                    connection.connection.commit()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._begun() as connection, outside.write_lock():
            self.claims.confirm(connection, writing=True)
            yield connection

    @contextmanager
    def _begun(self) -> Iterator[Connection]:
        if not self._turns:
            with self.engine.begin() as connection:
                self._begin_on_postgresql(connection, "ISOLATION LEVEL READ COMMITTED")
                yield connection
            return
        with self._turns.among_threads(), self.engine.begin() as connection:
            with self._turns.among_processes(), as_sqlalchemy(connection, "BEGIN IMMEDIATE"):
                connection.connection.cursor().execute("BEGIN IMMEDIATE")
            yield connection

    def _begin_on_postgresql(self, connection: Connection, mode: str) -> None:
        """In one round trip."""
        from psycopg.sql import quote

        confined = f"SET LOCAL {TENANT_SETTING} = {quote(self._tenant)}"
        steps = f"BEGIN {mode}; {confined}; {_ALWAYS}; {_FOR_LOOK_UPS if self._looks_up else ''}"
        cursor: Any = connection.connection.cursor()
        with as_sqlalchemy(connection, "BEGIN"):
            cursor.execute(steps, prepare=False)

    def scrub(self) -> bool:
        """Rid the files of the bytes of deleted rows. False if some may remain."""
        if not (self._turns and (file := file_of(self.engine.url))):
            return False
        with self.engine.connect() as connection:
            pages, has_maps = (
                connection.exec_driver_sql(f"PRAGMA {name}").scalar_one()
                for name in ("page_count", "auto_vacuum")
            )
            if has_maps or not SMALL_PAGES < pages < scrubbing.MAX_PAGES:
                with self._turns.among_threads(), self._turns.among_processes():
                    connection.exec_driver_sql("VACUUM")
            elif not scrubbing.clear_pages(file):
                return False
        return scrubbing.empty_log(file, self._turns, scrubbing.WAIT_SECONDS)

    def close(self) -> None:
        self.engine.dispose()


def locate(url: str | None, base: Path, default_file: Path) -> URL:
    address = make_url(url) if url else URL.create("sqlite", database=str(default_file))
    if file := file_of(address):
        return address.set(database=str(base / file))
    return address.set(drivername="postgresql+psycopg")


def file_of(address: URL) -> Path | None:
    return Path(str(address.database)) if address.get_backend_name() == "sqlite" else None


def unusable(error: OSError | DBAPIError) -> Exception:
    """What to raise when a database, or its folder, does not open."""
    if isinstance(error, OSError):
        return SetupError(f"{error.filename} cannot be used: {error.strerror}.")
    return ConnectionError(f"A database cannot be opened: {error.orig}")


def confine(connection: Connection, tenant: str) -> None:
    """Holds until the transaction ends, so a pooled connection carries nothing over."""
    if connection.dialect.name == "postgresql":
        connection.execute(_CONFINE, {"tenant": tenant})


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    for setting in (
        f"busy_timeout = {LOCK_WAIT_SECONDS * 1000}",
        "journal_mode = WAL",
        "synchronous = FULL",
        "foreign_keys = ON",
        "secure_delete = ON",
    ):
        connection.execute(f"PRAGMA {setting}")


def _connect_to_postgresql(silence: float, _: object, __: object, given: Any, options: Any) -> Any:
    from control.base import postgresql  # loads psycopg

    return postgresql.connect(silence, *given, **options)


def in_batches(values: Iterable[Value], size: int = 5000) -> Iterator[list[Value]]:
    """Split the values of an IN list, as a statement can bind only so many."""
    remaining = iter(values)
    while batch := list(islice(remaining, size)):
        yield batch


def continue_numbering(connection: Connection, tables: Iterable[Table]) -> None:
    """PostgreSQL's sequences take no notice of rows that bring their own numbers."""
    if connection.dialect.name != "postgresql":
        return
    for table in tables:
        if (column := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(table.name, column.name)
            connection.execute(select(func.setval(sequence, func.max(column))))
