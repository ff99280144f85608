"""Deletes the recalls that are older than `recall_days`, unless a hold or an open incident keeps
them. Their audit events stay."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Protocol

from sqlalchemy import Select, bindparam, delete, func, insert, select, tuple_, update

from control.base.db import in_batches
from control.base.parts import PART_COST, in_parts
from control.base.rows import columns_of, fetch, fetch_by
from control.core.revisions.models import revisions
from control.core.transaction import Actor, Tx
from control.core.warden import Warden
from control.memory.ledger import recall_window
from control.memory.ledger.recall_models import recalls, servings
from control.memory.ledger.tombstone_models import departed
from control.memory.retention import schedule
from control.memory.retention.models import PruningRow, prunings
from control.memory.retention.rules import Retention
from control.rules.holds import service as holds
from control.rules.incidents import incidents

RECALLS_PER_READ = 2000
ROW_COST = 2
# A release is dated before it commits, and perhaps by another clock.
RELEASE_MARGIN = timedelta(minutes=10)


class _Old(Protocol):
    id: str
    created_at: datetime
    memories: str
    positions: str


_COLUMNS = select(*columns_of(recalls, _Old))
_ORDER = (recalls.c.created_at, recalls.c.id)
_UNSERVE = delete(servings).filter_by(
    tenant_id=bindparam("tenant"), revision_position=bindparam("at"), recall_id=bindparam("recall")
)


def prune(warden: Warden, tenant: str, actor: Actor) -> Iterator[int]:
    """A page at a time, giving how many it deleted. It looks without the lock, then checks each
    part again under it. What one run leaves, the next goes on with."""
    with warden.read(tenant) as tx:
        began, cutoff, start = tx.now, _cutoff(tx), _start(tx)
    last = None
    while cutoff:
        with warden.read(tenant) as tx:
            page = _page(tx, cutoff, start, last) if _stands(tx, cutoff) else []
            free = _unheld(tx, page)
        if not page:
            return
        deleted, last = 0, page[-1]
        for part in in_parts(free, lambda row: ROW_COST * (4 + row.positions.count(" "))):
            count = warden.commit(tenant, actor, partial(_delete, part, cutoff), PART_COST)
            if count is None:
                yield deleted
                return
            deleted += count
        if len(free) < len(page):
            passed = last.created_at if len(page) == RECALLS_PER_READ else cutoff
            warden.commit(tenant, actor, partial(_note_passed, passed, began))
        yield deleted


def older_than(tx: Tx, retention: Retention) -> int:
    """Whatever may keep them."""
    old = _before(tx, tx.now - timedelta(retention.recall_days))
    return tx.db.execute(select(func.count()).select_from(old.subquery())).scalar_one()


def backlog(tx: Tx, grace: timedelta) -> int:
    """How many recalls a sweep would have deleted that long ago."""
    then = tx.now - grace
    closed = select(incidents.c.id).filter_by(tenant_id=tx.tenant)
    was_kept = holds.released_since(tx, then) or tx.db.scalar(
        closed.where(incidents.c.closed_at >= then).limit(1)
    )
    if was_kept or (cutoff := _cutoff(replace(tx, now=then))) is None:
        return 0
    return sum(len(_unheld(tx, page)) for page in _pages(tx, cutoff))


def open_incidents(tx: Tx) -> list[str]:
    """Any of them keeps the whole log, as nobody knows yet how far back it will lead."""
    query = select(incidents.c.id).filter_by(tenant_id=tx.tenant, closed_at=None)
    return list(tx.db.scalars(query.order_by(incidents.c.id)))


def spared_until(tx: Tx) -> datetime | None:
    """An upgrade leaves time to choose a `recall_days`."""
    until = (row := _state(tx)) and row.spared_until
    is_chosen = schedule.current(tx).recall_days != Retention().recall_days
    return until if until and until > tx.now and not is_chosen else None


def _cutoff(tx: Tx) -> datetime | None:
    """None if no recall may be deleted now."""
    if spared_until(tx) or holds.is_unfollowed(tx):
        return None
    # Without its key, an offboarded tenant's incident can be neither sized nor closed.
    if open_incidents(tx) and not tx.keys.store.is_wiped(tx.tenant):
        return None
    return tx.now - timedelta(schedule.current(tx).recall_days)


def _stands(tx: Tx, cutoff: datetime) -> bool:
    latest = _cutoff(tx)
    return latest is not None and cutoff <= latest


def _state(tx: Tx) -> PruningRow | None:
    return fetch_by(tx.db, PruningRow, tenant_id=tx.tenant).first()


def _start(tx: Tx) -> datetime | None:
    """What holds keep is not read again by every sweep, but only after a release."""
    row = _state(tx)
    if row and row.passed_at and not holds.released_since(tx, row.passed_at):
        return row.passed
    return None


def _note_passed(passed: datetime, began: datetime, tx: Tx) -> None:
    noted = {"passed": passed, "passed_at": began - RELEASE_MARGIN}
    if not tx.db.execute(update(prunings).filter_by(tenant_id=tx.tenant).values(noted)).rowcount:
        tx.db.execute(insert(prunings).values(tenant_id=tx.tenant, **noted))


def _before(tx: Tx, cutoff: datetime) -> Select[tuple[object, ...]]:
    return _COLUMNS.where(recalls.c.tenant_id == tx.tenant, recalls.c.created_at < cutoff)


def _page(tx: Tx, cutoff: datetime, start: datetime | None, last: _Old | None) -> list[_Old]:
    query = _before(tx, cutoff).order_by(*_ORDER).limit(RECALLS_PER_READ)
    if last:
        start, query = last.created_at, query.where(tuple_(*_ORDER) > (last.created_at, last.id))
    return fetch(tx.db, _Old, query.where(recalls.c.created_at >= start) if start else query).all()


def _pages(tx: Tx, cutoff: datetime) -> Iterator[list[_Old]]:
    start, last = _start(tx), None
    while page := _page(tx, cutoff, start, last):
        yield page
        last = page[-1]


def _unheld(tx: Tx, rows: Sequence[_Old]) -> Sequence[_Old]:
    """A hold keeps a recall for its person or its bank, and for any revision that it served."""
    if not (rows and holds.has_any(tx)):
        return rows
    asked = select(recalls.c.id).where(holds.covers_recall(tx, recalls))
    stored = select(revisions.c.position).where(holds.covers_revision(tx))
    gone = select(departed.c.position).filter_by(tenant_id=tx.tenant)
    gone = gone.where(holds.covers_write(tx, departed))
    kept, served = set[str](), set[int]()
    for ids in in_batches(row.id for row in rows):
        kept.update(tx.db.scalars(asked.where(recalls.c.id.in_(ids))))
    for ids in in_batches({n.partition("@")[0] for row in rows for n in row.memories.split()}):
        served.update(tx.db.scalars(stored.where(revisions.c.memory_id.in_(ids))))
    for positions in in_batches({at for row in rows for at in _positions(row)}):
        served.update(tx.db.scalars(gone.where(departed.c.position.in_(positions))))
    return [row for row in rows if row.id not in kept and served.isdisjoint(_positions(row))]


def _delete(part: Sequence[_Old], cutoff: datetime, tx: Tx) -> int | None:
    """None if something now keeps the whole log, or more of it."""
    if not _stands(tx, cutoff):
        return None
    rows = _unheld(tx, part)
    theirs = delete(recalls).where(recalls.c.id.in_([row.id for row in rows]))
    if not (count := tx.db.execute(theirs).rowcount):
        return 0
    served = sorted((at, row.id) for row in rows for at in _positions(row))
    if served:
        tx.db.execute(_UNSERVE, [{"tenant": tx.tenant, "at": at, "recall": r} for at, r in served])
    until = max(row.created_at for row in rows)
    recall_window.note_deleted(tx, until)
    tx.record("recall_log.expired", recalls=count, until=until.isoformat())
    return count


def _positions(row: _Old) -> Iterator[int]:
    return map(int, row.positions.split())
