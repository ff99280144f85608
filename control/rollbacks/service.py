"""A rollback appends the opposite of what it undoes. It can only reach revisions that still
exist, so nothing that was erased comes back."""

from sqlalchemy import and_, select

from control.db import in_batches
from control.ids import new_id
from control.ledger import banks, history
from control.ledger.descent import with_descendants
from control.ledger.models import changes, revisions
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
    shifts = history.plan(tx, standing)

    rollback_id = new_id("rb")
    before = None if request.dry_run else snapshots.take(tx, bank, f"before {rollback_id}")
    rollback = Rollback(
        id=rollback_id,
        dry_run=request.dry_run,
        removed=sum(1 for shift in shifts if shift.leaving and not shift.entering),
        restored=sum(1 for shift in shifts if shift.entering),
        conflicts=sum(1 for shift in shifts if origin and not (shift.entering or shift.leaving)),
        undo=before.id if before else None,
    )
    action = "rollback.planned" if request.dry_run else "rollback.applied"
    position = tx.record(action, bank=bank, to=request.to, **origin, **rollback.model_dump())
    if not request.dry_run:
        history.apply(tx, shifts, position)
    return rollback


def _as_it_was(tx: Tx, bank: str, position: int) -> dict[int, bool]:
    """At a position, a revision was the opposite of what its first later change made it."""
    same_revision = and_(
        revisions.c.memory_id == changes.c.memory_id, revisions.c.number == changes.c.number
    )
    newest_first = (
        select(revisions.c.id, changes.c.standing)
        .join_from(changes, revisions, same_revision)
        .where(changes.c.tenant_id == tx.tenant, changes.c.bank == bank)
        .where(changes.c.position > position)
        .order_by(changes.c.position.desc())
    )
    return {revision: not standing for revision, standing in tx.db.execute(newest_first)}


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
