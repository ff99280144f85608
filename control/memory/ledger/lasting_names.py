"""Names for revisions that hold in every copy of the data, for the journal.

A restore frees ids, positions and even a memory's later numbers for other writes. Its time tells
such a write from the one that was meant.
"""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any, Protocol

from sqlalchemy import select

from control.base.db import in_batches
from control.base.rows import columns_of, fetch
from control.core.revisions.models import Named, revisions
from control.core.transaction import Tx
from control.memory.ledger import history


class _Dated(Named, Protocol):
    id: int
    created_at: datetime


_NAMED = select(*columns_of(revisions, _Dated))


def of(tx: Tx, revision_ids: Iterable[int]) -> list[str]:
    batches = (_NAMED.where(revisions.c.id.in_(each)) for each in in_batches(revision_ids))
    return [_name(row) for batch in batches for row in fetch(tx.db, _Dated, batch)]


def ids(tx: Tx, names: Collection[str]) -> list[int]:
    """Of those that the data has."""
    wanted, memories = set(names), {each.partition("@")[0] for each in names}
    batches = (_NAMED.where(revisions.c.memory_id.in_(each)) for each in in_batches(memories))
    rows = (row for batch in batches for row in fetch(tx.db, _Dated, batch))
    return [row.id for row in rows if _name(row) in wanted]


def end_for_good(tx: Tx, revision_ids: Collection[int], cause: str) -> None:
    """For an end that does not follow from the revisions' age, which a restore would undo."""
    history.change(tx, revision_ids, ends_at=tx.now, end_cause=cause)
    tx.keys.journal("revisions_ended", revisions=of(tx, revision_ids), cause=cause)


def end_again(tx: Tx, facts: dict[str, Any], at: datetime) -> None:
    if found := ids(tx, facts["revisions"]):
        history.change(tx, found, ends_at=min(at, tx.now), end_cause=facts["cause"])


def _name(row: _Dated) -> str:
    return f"{row.memory_id}@{row.number}@{row.created_at.isoformat()}"
