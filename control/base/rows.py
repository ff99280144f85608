"""Types for rows, so that mypy checks their columns.

A row is always the plain named tuple that the query returned. Its shape is a class that only
describes it: a table's own class for a whole row, and a `Protocol` for some columns or a join."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeVar, cast, get_type_hints

from sqlalchemy import ColumnElement, Connection, Executable, MetaData, Table
from sqlmodel import Field as Field  # a table's module needs it beside `Stored`
from sqlmodel import SQLModel

if TYPE_CHECKING:

    class Stored:
        """The base of a table's class. It hides SQLModel's methods from mypy, as rows lack them."""

        metadata: ClassVar[MetaData]
        __table__: ClassVar[Table]

        def __init_subclass__(cls, *, table: bool = False, registry: object = None) -> None: ...
        def _asdict(self) -> dict[str, Any]: ...

else:
    Stored = SQLModel

JOURNALLED = {"info": {"journalled": True}}  # ends `__table_args__`; see `core.journalled`

R = TypeVar("R")
Whole = TypeVar("Whole", bound=Stored)
Shape = Callable[..., R]  # and not `type[R]`, for which mypy refuses a protocol


class Rows(Protocol[R]):
    def __iter__(self) -> Iterator[R]: ...
    def all(self) -> list[R]: ...
    def first(self) -> R | None: ...
    def one(self) -> R: ...
    def close(self) -> None: ...


def fetch(
    db: Connection, shape: Shape[R], query: Executable, values: Mapping[str, Any] | None = None
) -> Rows[R]:
    """As `db.execute`, for a query that selects at least the shape's columns."""
    result = db.execute(query, values)
    require_columns(shape, result.keys())
    return cast("Rows[R]", result)


def fetch_by(db: Connection, shape: type[Whole], **match: object) -> Rows[Whole]:
    """The table's rows whose columns have these values."""
    return fetch(db, shape, shape.__table__.select().filter_by(**match))


def columns_of(table: Table, shape: Shape[object]) -> list[ColumnElement[Any]]:
    """Those of the shape's columns that the table has."""
    return [table.c[name] for name in _names(shape) if name in table.c]


def require_columns(shape: Shape[object], selected: Iterable[object]) -> None:
    """mypy cannot see what a query selects, so that is checked as it runs, and not for each row."""
    if missing := _names(shape).keys() - selected:
        raise TypeError(f"{shape.__name__} has columns that the query lacks: {sorted(missing)}")


@cache
def _names(shape: Shape[object]) -> dict[str, object]:
    return getattr(shape, "model_fields", None) or get_type_hints(shape)
