"""Compares a bank at two positions, reading only the memories that changed between them."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby, islice
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import select

from control.base.errors import Problem
from control.base.inputs import Name
from control.base.paging import Cursor, Page
from control.base.roles import Role
from control.base.rows import fetch
from control.core.revisions.models import ChangeRow, changes
from control.core.transaction import Tx
from control.memory.ledger import texts
from control.memory.ledger.history import heads

Change = Literal["added", "changed", "removed"]
Sides = tuple[texts.Editions, texts.Editions]


class Span(Cursor):
    start: Name = Field(alias="from", description="A snapshot's id.")
    to: Name | None = Field(None, description="A snapshot's id. Without one, up to now.")
    text: bool = Field(False, description="Show how the texts differ. Not for auditors.")

    def require_allowed_for(self, role: Role) -> None:
        if self.text and role == "auditor":
            raise Problem(403, "role_forbidden", "Text needs the role admin or responder.")


class Difference(BaseModel):
    id: str
    change: Change
    diff: str | None = Field(None, description="With `text`, unless it is gone or withheld.")


def between(tx: Tx, bank: str, start: int, end: int, span: Span) -> Page[Difference]:
    touched = (
        select(changes.c.memory_id)
        .filter_by(tenant_id=tx.tenant, bank=bank)
        .where(changes.c.position.between(min(start, end), max(start, end)))
        .where(changes.c.memory_id > (span.after or ""))
        .correlate(None)
    )
    query = select(changes).where(changes.c.memory_id.in_(touched))
    query = query.order_by(changes.c.memory_id, changes.c.position)
    with closing(fetch(tx.db, ChangeRow, query)) as rows:
        found = list(islice(_differences(rows, start, end), span.limit + 1))
    shown = dict(found[: span.limit])
    diffs = texts.diffs(tx, shown) if span.text else {}
    if diffs:
        tx.record("memory.compared", memories=list(diffs))
    items = [
        Difference(id=memory, change=change_of(*sides), diff=diffs.get(memory))
        for memory, sides in shown.items()
    ]
    return Page(items=items, next=items[-1].id if len(found) > len(items) else None)


def _differences(rows: Iterable[ChangeRow], start: int, end: int) -> Iterator[tuple[str, Sides]]:
    for memory_id, group in groupby(rows, key=lambda row: row.memory_id):
        history = list(group)
        before, after = _heads_at(history, start), _heads_at(history, end)
        if before != after:
            yield memory_id, (before, after)


def change_of(before: object, after: object) -> Change:
    return "changed" if before and after else "added" if after else "removed"


def _heads_at(history: list[ChangeRow], position: int) -> frozenset[int]:
    latest = {row.number: row for row in history if row.position <= position}
    return heads(row for row in latest.values() if row.standing)
