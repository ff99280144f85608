"""The columns and keys of a SQLite or PostgreSQL database, and a few questions about its values."""

import warnings
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError, SAWarning

from stores import deadline
from stores.contract import StoreError
from stores.guessing import OWNERS_SAMPLE_SIZE
from stores.identifiers import canonical
from stores.pages import Column
from stores.sql import schema
from stores.sql.settings import sqlite_path

MOST_VALUES = 500  # that one question asks about, or is answered with


@dataclass(frozen=True)
class Table:
    name: str  # as the config spells it
    columns: list[str]
    key: list[str]
    unique: list[str]  # the columns that tell rows apart by themselves, the key first
    foreign_keys: dict[str, Column]  # those of one column
    source: sa.TableClause
    loose: list[str]  # the foreign keys that are cleared when their row goes


class Database:
    def __init__(self, connection: sa.Connection, url: str) -> None:
        self._connection, self.url = connection, url
        self.is_sqlite = connection.dialect.name == "sqlite"
        inspector = sa.inspect(connection)
        others = set(inspector.get_schema_names()) - {"information_schema"}
        # It warns of types and indexes that it does not know, none of which matter here.
        with warnings.catch_warnings(action="ignore", category=SAWarning):
            self.tables = {
                table.name: table
                for each in [None, *sorted(others - {inspector.default_schema_name})]
                for name in inspector.get_table_names(each)
                if (table := self._table(inspector, each, name))
            }

    def holding(self, table: Table, column: str, values: Collection[str]) -> set[str]:
        """Those of these values that the column has, in any spelling."""
        text = sa.func.lower(sa.cast(sa.column(column), sa.Text))
        asked = {spelling.lower() for each in values for spelling in (each, canonical(each))}
        found = set(self._values(table, text, text.in_(sorted(asked))))
        return {each for each in values if {each.lower(), canonical(each).lower()} & found}

    def distinct(self, table: Table, column: str) -> list[str]:
        text = sa.cast(sa.column(column), sa.Text)
        return sorted(self._values(table, text, text != ""))

    def pairs(
        self, table: Table, key: str, column: str, keys: Collection[str] | None = None
    ) -> dict[str, str]:
        """Some of a column's values by their rows' keys, in lower case."""
        first, second = (sa.func.lower(sa.cast(sa.column(e), sa.Text)) for e in (key, column))
        query = sa.select(first, second).select_from(table.source).where(second != "")
        query = query if keys is None else query.where(first.in_(sorted(keys)))
        return {row[0]: row[1] for row in self._rows(query.limit(MOST_VALUES)) if row[0]}

    def is_optional(self, table: Table, column: str) -> bool:
        """Whether rows can do without the row that this foreign key leads to."""
        key = sa.column(column, sa.Text)
        some = sa.select(key).select_from(table.source).limit(OWNERS_SAMPLE_SIZE)
        value = some.subquery().c[0]
        query = sa.select(value).where(value.is_(None)).limit(1)
        return column in table.loose or bool(self._rows(query))

    def _values(self, table: Table, text: Any, condition: Any) -> list[str]:
        query = sa.select(text).select_from(table.source).where(condition).distinct()
        return [each for (each,) in self._rows(query.limit(2 * MOST_VALUES))]

    def _rows(self, query: sa.Executable) -> list[Any]:
        try:
            with self._connection.begin_nested():
                return list(self._connection.execute(query))
        except DBAPIError:  # a table that the login cannot read is no use as a link
            return []

    def _table(self, inspector: sa.Inspector, within: str | None, name: str) -> Table | None:
        try:
            columns = [each["name"] for each in inspector.get_columns(name, within)]
        except DBAPIError:  # it needs an extension
            return None
        key = inspector.get_pk_constraint(name, within)["constrained_columns"]
        options = {"include_auto_indexes": True} if self.is_sqlite else {}
        indexes = inspector.get_indexes(name, within, **options)
        keys: list[Any] = [key, *(each["column_names"] for each in indexes if each["unique"])]
        foreign_keys = {
            each["constrained_columns"][0]: Column(
                self._spelt(each["referred_schema"], each["referred_table"]),
                each["referred_columns"][0],
            )
            for each in inspector.get_foreign_keys(name, within)
            if len(each["constrained_columns"]) == len(each["referred_columns"]) == 1
        }
        unique = list(dict.fromkeys(each[0] for each in keys if len(each) == 1 and each[0]))
        source = sa.table(name, schema=within)
        if self.is_sqlite:  # SQLAlchemy misses the action of a key that is declared on its column
            query = """SELECT "from" FROM pragma_foreign_key_list(?) WHERE on_delete LIKE 'SET %'"""
            loose = list(self._connection.exec_driver_sql(query, (name,)).scalars())
        else:
            loose = [
                each["constrained_columns"][0]
                for each in inspector.get_foreign_keys(name, within)
                if each["options"].get("ondelete", "").startswith("SET ")
            ]
        return Table(self._spelt(within, name), columns, key, unique, foreign_keys, source, loose)

    def _spelt(self, within: str | None, name: str) -> str:
        quote = self._connection.dialect.identifier_preparer.quote
        return name if self.is_sqlite else ".".join(map(quote, filter(None, [within, name])))


@contextmanager
def opened(url: str, base: Path) -> Iterator[Database]:
    """In one transaction, which writes nothing."""
    try:
        with ExitStack() as stack:
            if url.startswith("sqlite"):
                db = stack.enter_context(schema.connect(sqlite_path(url, base)))
                engine = sa.create_engine("sqlite://", creator=lambda: db, poolclass=sa.StaticPool)
                connection = stack.enter_context(engine.connect())
            else:
                connection = stack.enter_context(_postgresql(url).connect())
                limit = f"SET LOCAL statement_timeout = {round(deadline.seconds() * 1000)}"
                connection.exec_driver_sql(f"SET TRANSACTION READ ONLY; {limit}")
            yield Database(connection, url)
    except DBAPIError:
        raise StoreError("the database's tables could not be listed") from None


def _postgresql(url: str) -> sa.Engine:
    import psycopg

    def connect() -> Any:
        seconds = max(2, round(deadline.seconds()))
        return psycopg.connect(url, connect_timeout=seconds, prepare_threshold=None)

    return sa.create_engine("postgresql+psycopg://", creator=connect, poolclass=sa.NullPool)
