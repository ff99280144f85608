"""What SQLite and PostgreSQL each do in their own way. A database knows tables, and no owners."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from stores.contract import Check, Chunk
from stores.coverage import Coverage
from stores.pages import Column, Page, Unread
from stores.rows import Fields, Row, Where
from stores.sql.images import WholeRow
from stores.sql.pages import Mapped, Values

Wanted = Mapping[str, Mapping[str, str]]  # by table, the fields that it must have, and their roles


class Table(Protocol):
    def select(self, where: Where) -> Iterator[Row]: ...
    def delete(self, where: Where) -> None: ...
    def row_of(self, columns: Values) -> Row: ...
    def starting_with(self, field: str, prefixes: Sequence[str]) -> Iterator[str]: ...
    def is_unique(self, field: str) -> bool: ...

    def value_after(self, field: str, last: str) -> str | None:
        """The next greater text in a field. With an index, it reads one row."""

    def any_group(self, field: str, within: str | None, grouping: str) -> bool:
        """Whether a GROUP BY clause leaves any group of these fields, as `value` and `tenant`."""


class WholeRows(Protocol):
    """A table's rows with all their columns. It lives for one transaction."""

    def read(self, where: Where) -> Iterator[tuple[Row, WholeRow]]: ...
    def columns(self, heir: str | None) -> Collection[str]: ...
    def insert(self, row: WholeRow, where: Where) -> None: ...
    def update(self, changes: WholeRow, where: Where) -> None: ...
    def delete(self, where: Where) -> None: ...

    def referrers(self, where: Where, columns: Collection[str]) -> list[str]:
        """The tables in which a foreign key leads to any of these columns of the row."""

    def free_numbers(self, field: str) -> Iterator[tuple[str, Any]]:
        """The column and a new value for it, without end. None unless the database numbers it."""

    def ids_are_per_tenant(self, fields: Fields) -> bool:
        """Whether the table's keys let two tenants use one id."""


RowsOf = Callable[[str], WholeRows]


class Database(Protocol):
    leftovers: str
    files_id: str | None
    tables: Mapping[str, Table]  # set by a session

    def session(self, wanted: Callable[[], Wanted]) -> AbstractContextManager[None]:
        """`wanted` may query the database."""

    def reading(self) -> AbstractContextManager[None]:
        """Around any read. It keeps no writer waiting."""

    def snapshot(self) -> AbstractContextManager[None]:
        """Around reads that must see all tables as of one moment."""

    def atomically(self, change: Callable[[], None]) -> None: ...

    def whole_rows(self, *, writing: bool) -> AbstractContextManager[RowsOf]:
        """One transaction. Raises `RefusedError` if the database turns down the row itself."""

    def query(self, statement: str) -> Iterator[tuple[Any, ...]]:
        """To be read to its end before anything else is asked."""

    def coverage(self, tables: tuple[str, ...], fields: Fields | None) -> Coverage: ...

    def pages(
        self, mapped: Sequence[Mapped], but: Collection[str], owner: Column | None = None
    ) -> Iterator[Page | Unread]:
        """The mapped tables, then all others `but` these."""

    def columns_of(self, table: str) -> Collection[str]:
        """None of them if there is no such table."""

    def schemas(self) -> Mapping[str, Mapping[str, Collection[str]]]:
        """The columns of each table, by schema. That is "" where a name needs none."""

    def is_among(self, table: str, names: Collection[str]) -> bool:
        """Whether any of the names is a spelling of this table's."""

    def key_columns(self) -> list[Column]:
        """The columns of `tables` that foreign keys lead to."""

    def tables_with_owners(self, but: Collection[str]) -> list[str]:
        """The other tables that seem to hold people's records."""

    def copies(self) -> list[str]:
        """Where the database itself may have copied the rows to."""

    def check(self, *, purges: bool) -> list[Check]: ...
    def purge(self) -> list[str]: ...
    def read_files(self) -> Iterator[Chunk]: ...
    def explain(self, error: Exception) -> str | None: ...
