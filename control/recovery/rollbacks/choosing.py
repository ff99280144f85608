"""Which revisions a rollback makes stand, or not. It can only reach those that still exist, so
nothing that was erased comes back."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Select, and_, or_, select

from control.base.errors import invalid
from control.core.revisions.blame import FILE_PREFIX
from control.core.revisions.models import changes, revisions
from control.core.transaction import Tx
from control.memory.ledger.descent import with_descendants
from control.recovery.rollbacks.schemas import Judgement
from control.recovery.taint import spread
from control.recovery.taint.origin import Origin
from control.recovery.taint.spread import Cause, Taint, Write


@dataclass(frozen=True)
class Choice:
    standing: dict[int, bool]  # by revision
    causes: dict[int, Cause] = field(default_factory=dict)  # of those that are undone for a taint
    since: int | None = None  # the position from which other writes are listed as kept
    forgotten: Collection[int] = ()  # those that a reversal leaves forgotten again
    outside: int = 0  # tainted writes whose suspects may not have been found


def as_it_was(tx: Tx, bank: str, position: int) -> Choice:
    """At a position, a revision was the opposite of what its first later change made it."""
    newest_first = _changed(tx, [bank], position + 1).order_by(changes.c.position.desc())
    return Choice({row.id: not row.standing for row in tx.db.execute(newest_first)})


def as_judged(
    tx: Tx,
    bad: Collection[Write],
    judged: Judgement,
    *,
    suspected: bool,
    cleared: Collection[int] = (),
) -> Taint:
    """`cleared` has the positions of the suspects that were found good before."""
    kept = [spread.named(tx, [reference]) for reference in judged.keep]
    good = {*cleared, *(write.position for writes in kept for write in writes)}
    roots = [*bad, *spread.named(tx, judged.also)]
    taint = spread.follow(tx, roots, suspects=suspected, cleared=good)
    for at, writes in enumerate(kept):
        if max(writes, key=lambda write: write.number) in taint.causes:
            raise invalid(f"keep.{at}: is a bad write, or cites a memory that is being undone")
    return taint


def without(
    tx: Tx, taint: Taint, origin: Origin, bank: str | None = None, after: int = -1
) -> Choice:
    """With a bank: what is tainted there, wherever the taint began, and what derives from that."""
    stored = taint.stored()
    ids = with_descendants(tx, (at for at, write in stored.items() if bank in (None, write.bank)))
    first = min((stored[each].position for each in ids), default=None)
    standing = _forgotten_by(tx, origin, bank, after) | dict.fromkeys(ids, False)
    return Choice(
        standing, {at: taint.causes[stored[at]] for at in ids}, first, outside=taint.outside
    )


def _forgotten_by(tx: Tx, origin: Origin, bank: str | None, after: int) -> dict[int, bool]:
    """What a hijacked writer forgot comes back when its writes are undone."""
    if origin.named.keys() != {"writer"}:
        return {}
    query = select(revisions.c.id).filter_by(tenant_id=tx.tenant, forgotten_by=origin.writer)
    query = query.where(revisions.c.emptied.in_([False, True]))  # or the index is not used
    query = query.where(revisions.c.bank == bank) if bank else query
    query = query.where(revisions.c.forgotten_at >= origin.since) if origin.since else query
    query = query.where(revisions.c.forgotten_at <= origin.until) if origin.until else query
    changed = select(changes).where(_SAME_REVISION, changes.c.position > after)
    return dict.fromkeys(tx.db.scalars(query.where(changed.exists())), True)


def reversal(tx: Tx, banks: Collection[str], spans: Iterable[list[int]]) -> Choice:
    """The opposite of the changes within these positions, for what has not been changed again."""
    later = changes.alias()
    changed_again = select(later).where(
        later.c.memory_id == changes.c.memory_id,
        later.c.number == changes.c.number,
        later.c.position > changes.c.position,
    )
    # Forgetting marks a whole memory, its undone revisions too.
    not_since = or_(revisions.c.forgotten_at.is_(None), revisions.c.forgotten_by.is_not(None))
    not_since |= revisions.c.memory_id.startswith(FILE_PREFIX)  # of a file, only its deletion
    theirs = (_changed(tx, banks, first).where(changes.c.position <= last) for first, last in spans)
    queries = (each.where(~changed_again.exists(), not_since) for each in theirs)
    rows = [
        r for each in queries for r in tx.db.execute(each.add_columns(revisions.c.forgotten_by))
    ]
    forgotten = {row.id for row in rows if row.standing and row.forgotten_by}
    return Choice({row.id: not row.standing for row in rows}, forgotten=forgotten)


_SAME_REVISION = and_(
    revisions.c.memory_id == changes.c.memory_id, revisions.c.number == changes.c.number
)


def _changed(tx: Tx, banks: Collection[str], first: int) -> Select[Any, Any]:
    return (
        select(revisions.c.id, changes.c.standing)
        .join_from(changes, revisions, _SAME_REVISION)
        .where(changes.c.tenant_id == tx.tenant, changes.c.bank.in_(banks))
        .where(changes.c.position >= first)
    )
