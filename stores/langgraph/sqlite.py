"""LangGraph's tables in a SQLite file."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from stores.coverage import Coverage
from stores.langgraph.database import BOOKKEEPING, UNMAPPED
from stores.langgraph.schema import SQLITE, VECTORS, Schema
from stores.pages import Page, Unread
from stores.rows import Row
from stores.sql import schema
from stores.sql.pages import Mapped, Values
from stores.sql.sqlite import SqliteStore, files_of
from stores.sql.sqlite_pages import database_pages
from stores.sql.table import SqliteTable
from stores.sql.whole_rows import SqliteRows


class SqliteDatabase(SqliteStore):
    leftovers = "the database file and its write-ahead log"
    stores_json_as_text = True

    def __init__(self, path: Path, *, purges: bool) -> None:
        super().__init__(path, "", UNMAPPED, purges=purges)

    def explain(self, error: Exception) -> str:
        return self._explain(error)

    def table(self, name: str) -> SqliteTable:
        return self._tables[name]

    def row_of(self, table: str, values: Values) -> Row:
        return Row(values)

    def covering(self, *, threads: bool, items: bool) -> Coverage:
        tables = SQLITE.tables(threads=threads, items=items)
        return Coverage(str(self._path), tables, paths=files_of(self._path))

    def pages(self, mapped: Sequence[Mapped], but: Sequence[str]) -> Iterator[Page | Unread]:
        return database_pages(self._db, [(self._tables[each.name], each) for each in mapped], but)

    def reading(self) -> AbstractContextManager[None]:
        return nullcontext()

    def atomically(self, change: Callable[[], None]) -> None:
        with self._deleting():
            change()

    @contextmanager
    def whole_rows(self, *, writing: bool) -> Iterator[Mapping[str, SqliteRows]]:
        with self._whole_rows(writing=True) if writing else self._one_moment():
            yield {name: SqliteRows(self._db, self._tables[name]) for name in self.schema.of_items}

    def query(self, statement: str) -> Iterator[tuple[Any, ...]]:
        return self._db.execute(statement)

    def metadata(self) -> Iterator[tuple[Any, ...]]:
        text, paths = "CAST(metadata AS TEXT)", ", ".join(f"'$.{key}'" for key in BOOKKEEPING)
        # Python writes NaN, which is not JSON to SQLite.
        less = f"iif(json_valid({text}), json_remove({text}, {paths}), {text})"
        return self.query(f"SELECT DISTINCT thread_id, {less} FROM checkpoints")

    def copies(self) -> list[str]:
        return []

    @contextmanager
    def _one_moment(self) -> Iterator[None]:
        self._db.execute("BEGIN")
        with self._db:
            yield

    def _fields_by_table(self) -> dict[str, dict[str, str]]:
        listed = "SELECT lower(name) FROM pragma_table_xinfo(?)"
        columns = {
            table.lower(): {name for (name,) in self._db.execute(listed, [table])}
            for table in schema.tables(self._db, "table")
        }
        self.schema = Schema(SQLITE, columns, self._version_in)
        self._root = next(iter(self.schema.keys))
        return self.schema.keys

    def _version_in(self, table: str) -> int:
        [(version,)] = self.query(f"SELECT max(v) FROM {table}")
        return int(version or 0)

    def _purge(self) -> list[str]:
        # A vector that outlived its item still has its namespace, so its owner is known.
        return [each for each in super()._purge() if not each.startswith(f"table {VECTORS},")]
