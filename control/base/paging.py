"""Lists, a page at a time."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, Field
from sqlalchemy import BigInteger, ColumnElement, Connection, Select, literal

from control.base.errors import invalid
from control.base.inputs import Identifier

Item = TypeVar("Item")


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="Pass as `after` for the next page. Null on the last.")


class Cursor(BaseModel):
    after: Identifier | None = Field(None, description="The `next` of the page before.")
    limit: int = Field(100, ge=1, le=1000, description="How many items a page may hold.")

    def after_number(self) -> int:
        """The cursor of a list that is ordered by number. The start is -1."""
        if self.after is None:
            return -1
        if not (self.after.isascii() and self.after.isdigit() and len(self.after) < 19):
            raise invalid("after: is not a cursor of this list")
        return int(self.after)


class Ordered(Cursor):
    newest_first: bool = False


def page_of(
    connection: Connection,
    query: Select[Any],
    key: ColumnElement[Any],
    cursor: Cursor,
    present: Callable[[Any], Item],
) -> Page[Item]:
    backwards = isinstance(cursor, Ordered) and cursor.newest_first
    if cursor.after is not None:
        numbered = key.type.python_type is int
        edge = literal(cursor.after_number(), BigInteger) if numbered else cursor.after
        query = query.where(key < edge if backwards else key > edge)
    query = query.order_by(key.desc() if backwards else key)
    rows = connection.execute(query.limit(cursor.limit + 1)).all()
    shown = rows[: cursor.limit]
    last = str(shown[-1]._mapping[key]) if len(rows) > len(shown) else None
    return Page(items=[present(row) for row in shown], next=last)
