"""A rollback appends the opposite of what it undoes. It can only reach revisions that still
exist, so nothing that was erased or has ended comes back."""

from typing import Any

from sqlalchemy import Select, and_, select

from control.db import in_batches
from control.ids import new_id
from control.ledger import banks, history
from control.ledger.descent import with_descendants
from control.ledger.models import changes, revisions
from control.retention import schedule
from control.rollbacks.schemas import NewRollback, Rollback
from control.snapshots import service as snapshots
from control.transaction import Tx


def roll_back(tx: Tx, bank: str, request: NewRollback) -> Rollback:
    banks.require(tx, bank)
    since = snapshots.position_of(tx, bank, request.to) if request.to else -1
    origin = {"writer": request.writer} if request.writer else {}
    if request.source:
        origin["source_hash"] = tx.keys.source_hash(request.source)
    standing = _without(tx, bank, origin, since) if origin else _as_it_was(tx, bank, since)
    if request.writer and not request.source:
        standing = _forgotten_by(tx, bank, request.writer, since) | standing
    shifts = history.plan(tx, standing)

    rollback_id = new_id("rb")
    before = (
        None
        if request.dry_run
        else snapshots.take(tx, bank, f"{snapshots.UNDO_PREFIX}{rollback_id}")
    )
    rollback = Rollback(
        id=rollback_id,
        dry_run=request.dry_run,
        removed=sum(1 for shift in shifts if shift.loses and not shift.gains),
        restored=sum(1 for shift in shifts if shift.gains),
        conflicts=sum(1 for shift in shifts if origin and not (shift.gains or shift.loses)),
        undo=before.id if before else None,
    )
    action = "rollback.planned" if request.dry_run else "rollback.applied"
    position = tx.record(action, bank=bank, to=request.to, **origin, **rollback.model_dump())
    if not request.dry_run:
        history.apply(tx, shifts, position)
        # Undoing a forget later must not bring back what is undone here.
        history.change(tx, (each for each in standing if not standing[each]), forgotten_by=None)
        back = {row.memory_id for shift in shifts for row in shift.flipped if not row.standing}
        schedule.refresh(tx, back)  # what is no longer forgotten must not end as if it were
    return rollback


def _as_it_was(tx: Tx, bank: str, position: int) -> dict[int, bool]:
    """At a position, a revision was the opposite of what its first later change made it."""
    newest_first = _changed_since(tx, bank, position).order_by(changes.c.position.desc())
    return {revision: not standing for revision, standing in tx.db.execute(newest_first)}


def _forgotten_by(tx: Tx, bank: str, writer: str, since: int) -> dict[int, bool]:
    forgotten = _changed_since(tx, bank, since).where(revisions.c.forgotten_by == writer)
    return dict.fromkeys(tx.db.scalars(forgotten), True)


def _changed_since(tx: Tx, bank: str, position: int) -> Select[Any, Any]:
    same_revision = and_(
        revisions.c.memory_id == changes.c.memory_id, revisions.c.number == changes.c.number
    )
    return (
        select(revisions.c.id, changes.c.standing)
        .join_from(changes, revisions, same_revision)
        .where(changes.c.tenant_id == tx.tenant, changes.c.bank == bank)
        .where(changes.c.position > position)
    )


def _without(tx: Tx, bank: str, origin: dict[str, str], since: int) -> dict[int, bool]:
    """Undo what is tainted in this bank, wherever the taint began, and what derives from that."""
    written = select(revisions.c.id).filter_by(tenant_id=tx.tenant, **origin)
    tainted = with_descendants(tx, tx.db.scalars(written.where(revisions.c.position > since)))
    here: list[int] = []
    for ids in in_batches(tainted):
        here += tx.db.scalars(
            select(revisions.c.id).where(revisions.c.id.in_(ids), revisions.c.bank == bank)
        )
    return dict.fromkeys(with_descendants(tx, here), False)
