"""What the connector needs of either database. The `sql` connector does most of it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from stores.contract import Check, Chunk
from stores.coverage import Coverage
from stores.langgraph.schema import Schema
from stores.pages import Page, Unread
from stores.rows import Fields, Row, Where
from stores.sql.pages import Mapped, Values
from stores.sql.snapshots import WholeRows

# A store of the `sql` connector wants a mapping. Here owners are not in a column.
UNMAPPED = Fields(id="unmapped", subject="unmapped")
# LangGraph's own keys in a checkpoint's metadata.
BOOKKEEPING = ("source", "step", "parents", "writes")


class Table(Protocol):
    def select(self, where: Where) -> Iterator[Row]: ...
    def delete(self, where: Where) -> None: ...


class Database(Protocol):
    purges: bool
    leftovers: str
    files_id: str | None
    stores_json_as_text: bool  # and so gives it undecoded
    schema: Schema  # set by a session

    def session(self) -> AbstractContextManager[None]: ...
    def check(self) -> list[Check]: ...
    def purge(self) -> list[str]: ...
    def read_files(self) -> Iterator[Chunk]: ...
    def explain(self, error: Exception) -> str: ...
    def table(self, name: str) -> Table: ...

    def row_of(self, table: str, values: Values) -> Row: ...

    def covering(self, *, threads: bool, items: bool) -> Coverage:
        """The tables of either part or both. It connects to nothing."""

    def pages(self, mapped: Sequence[Mapped], but: Sequence[str]) -> Iterator[Page | Unread]:
        """The mapped tables, then all others `but` these."""

    def reading(self) -> AbstractContextManager[None]:
        """Around any read. It keeps no writer waiting."""

    def atomically(self, change: Callable[[], None]) -> None: ...

    def whole_rows(self, *, writing: bool) -> AbstractContextManager[Mapping[str, WholeRows]]:
        """The items' tables, in one transaction. Raises `RefusedError` for a row turned down."""

    def query(self, statement: str) -> Iterator[tuple[Any, ...]]:
        """To be read to its end before anything else is asked."""

    def metadata(self) -> Iterator[tuple[Any, ...]]:
        """As `query`: each thread's id with each different JSON text, less `BOOKKEEPING`."""

    def copies(self) -> list[str]:
        """Where the database itself may have copied the rows to."""
