"""Compares a bank at two positions, reading only the memories that changed between them."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import Any, Literal

from pydantic import BaseModel
from sqlalchemy import Row, select

from control.ledger.history import heads
from control.ledger.models import changes
from control.paging import Cursor, Page
from control.transaction import Tx


class Difference(BaseModel):
    id: str
    change: Literal["added", "changed", "removed"]


def between(tx: Tx, bank: str, start: int, end: int, cursor: Cursor) -> Page[Difference]:
    touched = (
        select(changes.c.memory_id)
        .filter_by(tenant_id=tx.tenant, bank=bank)
        .where(changes.c.position.between(min(start, end), max(start, end)))
        .where(changes.c.memory_id > (cursor.after or ""))
        .correlate(None)
    )
    query = select(changes).where(changes.c.memory_id.in_(touched))
    with tx.db.execute(query.order_by(changes.c.memory_id, changes.c.position)) as rows:
        found = list(islice(_differences(rows, start, end), cursor.limit + 1))
    shown = found[: cursor.limit]
    return Page(items=shown, next=shown[-1].id if len(found) > len(shown) else None)


def _differences(rows: Iterable[Row[Any]], start: int, end: int) -> Iterator[Difference]:
    for memory_id, group in groupby(rows, key=lambda row: row.memory_id):
        history = list(group)
        before, after = _heads_at(history, start), _heads_at(history, end)
        if before != after:
            change = "changed" if before and after else "added" if after else "removed"
            yield Difference.model_validate({"id": memory_id, "change": change})


def _heads_at(history: list[Row[Any]], position: int) -> frozenset[int]:
    latest = {row.number: row for row in history if row.position <= position}
    return heads(row for row in latest.values() if row.standing)
