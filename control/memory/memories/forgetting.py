"""Hides a forgotten memory, when an agent asks and again after a restore."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Protocol

from sqlalchemy import func, select

from control.base.db import in_batches
from control.base.rows import columns_of, fetch
from control.core.revisions.models import revisions
from control.core.transaction import Tx
from control.memory.ledger import history
from control.memory.ledger.visibility import Purposed, has_ended
from control.memory.retention import schedule


class Unended(Purposed, Protocol):
    state: str
    live: bool
    standing: bool
    forgotten_at: datetime | None
    created_at: datetime


def unended(tx: Tx, memory_id: str) -> list[Unended]:
    query = select(*columns_of(revisions, Unended))
    query = query.filter_by(memory_id=memory_id).where(~has_ended(revisions))
    return list(fetch(tx.db, Unended, query, {"now": tx.now}))


def forget(tx: Tx, memory_id: str, chain: list[Unended]) -> None:
    position = tx.record("memory.forgotten", id=memory_id)
    _hide(tx, memory_id, chain, position, tx.actor.name, tx.now)
    _journal(tx, memory_id, tx.actor.name, tx.now)


def replay(tx: Tx, facts: dict[str, Any]) -> None:
    memory_id, at = facts["memory"], datetime.fromisoformat(facts["at"])
    newest = datetime.fromisoformat(facts["newest"])
    chain = [row for row in unended(tx, memory_id) if row.created_at <= newest]
    if any(not row.forgotten_at for row in chain):
        position = tx.record("memory.forgotten", id=memory_id, replayed=True)
        _hide(tx, memory_id, chain, position, facts["by"], at)


def note_return(tx: Tx, shifts: Iterable[history.Shift]) -> None:
    """Before revisions are made to stand again, so that no restore forgets them once more."""
    returning = (row.id for shift in shifts for row in shift.flipped if not row.standing)
    forgotten = select(revisions.c.memory_id).where(revisions.c.forgotten_at.is_not(None))
    batches = (forgotten.where(revisions.c.id.in_(ids)) for ids in in_batches(returning))
    if memories := {each for batch in batches for each in tx.db.scalars(batch)}:
        tx.keys.journal("remembered", memories=sorted(memories))


def note_forgotten_again(tx: Tx, revision_ids: Iterable[int]) -> None:
    """When the rollback of a forget is undone. What was written in between stays."""
    whose = revisions.c["memory_id", "forgotten_by"]
    query = select(*whose, func.max(revisions.c.created_at).label("newest")).group_by(*whose)
    for ids in in_batches(revision_ids):
        for row in tx.db.execute(query.where(revisions.c.id.in_(ids))):
            _journal(tx, row.memory_id, row.forgotten_by, row.newest)


def _journal(tx: Tx, memory_id: str, by: str, newest: datetime) -> None:
    times = {"at": tx.now.isoformat(), "newest": newest.isoformat()}
    tx.keys.journal("forgotten", memory=memory_id, by=by, **times)


def _hide(
    tx: Tx, memory_id: str, chain: list[Unended], position: int, by: str, at: datetime
) -> None:
    history.apply(tx, history.plan(tx, {row.id: False for row in chain}), position)
    history.change(tx, (row.id for row in chain if not row.forgotten_at), forgotten_at=at)
    history.change(tx, (row.id for row in chain if row.standing), forgotten_by=by)
    schedule.refresh(tx, [memory_id])
