"""LangGraph's tables in PostgreSQL: those that the role's search path leads to."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any
from urllib.parse import unquote

from stores.coverage import Coverage
from stores.langgraph.database import BOOKKEEPING, UNMAPPED
from stores.langgraph.schema import POSTGRESQL, Schema
from stores.pages import Page, Unread
from stores.rows import Row
from stores.sql.pages import Mapped, Values
from stores.sql.postgresql import catalog
from stores.sql.postgresql.connection import transaction, value
from stores.sql.postgresql.pages import database_pages, site_of
from stores.sql.postgresql.store import PostgresStore
from stores.sql.postgresql.table import PostgresTable
from stores.sql.postgresql.whole_rows import PostgresRows

_COLUMNS = """
    SELECT relname, array_agg(attname::text) FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
    WHERE relkind IN ('r', 'p') AND NOT relispartition AND pg_table_is_visible(c.oid)
    AND relnamespace <> 'pg_catalog'::regnamespace AND attnum > 0 AND NOT attisdropped
    GROUP BY relname
"""
_FIRST_SCHEMA = re.compile(r"search_path=([^,\s$\\]+)(?:[,\s]|\Z)")


class PostgresDatabase(PostgresStore):
    stores_json_as_text = False

    def __init__(self, url: str, *, purges: bool) -> None:
        super().__init__(url, "", UNMAPPED, purges=purges)

    def explain(self, error: Exception) -> str:
        return self._explain(error)

    def table(self, name: str) -> PostgresTable:
        return self._tables[name]

    def row_of(self, table: str, values: Values) -> Row:
        return self._tables[table].row_of(values)

    def covering(self, *, threads: bool, items: bool) -> Coverage:
        """With the schema that the URL names, as another block's search path leads elsewhere."""
        named = _FIRST_SCHEMA.search(unquote(self._url.partition("?")[2]).replace("&", " "))
        tables = POSTGRESQL.tables(threads=threads, items=items)
        return Coverage(
            site_of(self._url), tuple(f"{named[1]}.{t}" if named else t for t in tables)
        )

    def pages(self, mapped: Sequence[Mapped], but: Sequence[str]) -> Iterator[Page | Unread]:
        return database_pages(self._db, [(self._tables[each.name], each) for each in mapped], but)

    def reading(self) -> AbstractContextManager[None]:
        return self._snapshot()

    def atomically(self, change: Callable[[], None]) -> None:
        self._retrying(change)

    @contextmanager
    def whole_rows(self, *, writing: bool) -> Iterator[Mapping[str, PostgresRows]]:
        with self._whole_rows(writing=writing):
            names = self.schema.of_items
            yield {name: PostgresRows(self._db, self._tables[name]) for name in names}

    def query(self, statement: str) -> Iterator[tuple[Any, ...]]:
        with transaction(self._db):
            yield from self._db.cursor().stream(statement)

    def metadata(self) -> Iterator[tuple[Any, ...]]:
        less = f"metadata - '{{{','.join(BOOKKEEPING)}}}'::text[]"
        return self.query(f"SELECT DISTINCT thread_id, ({less})::text FROM checkpoints")

    def copies(self) -> list[str]:
        return catalog.dependants(self._db, self._relations)

    def _fields_by_table(self) -> dict[str, dict[str, str]]:
        columns = {table: set(names) for table, names in self._db.execute(_COLUMNS)}
        self.schema = Schema(
            POSTGRESQL, columns, lambda table: value(self._db, f"SELECT max(v) FROM {table}")
        )
        self._root = next(iter(self.schema.keys))
        return self.schema.keys
