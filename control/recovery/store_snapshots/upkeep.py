"""Brings the attached stores in line with the switches, and takes and ends snapshots on time.

It keeps no state: it finds its work by a query, so it also finishes whatever was killed.
"""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

import structlog
from sqlalchemy import or_, select, union, update

from control.base.errors import Problem
from control.core import journalled
from control.core.copies.models import quarantine
from control.core.transaction import Actor
from control.core.warden import Warden
from control.recovery.snapshots import schedules
from control.recovery.store_snapshots import moving, quarantined, returning, taking
from control.recovery.store_snapshots import snapshots as saved
from control.recovery.store_snapshots.models import moves, snapshots
from control.recovery.store_snapshots.visit import UNSUPPORTED, Visit, visiting
from control.recovery.tenant_store import TenantStore


def sweep(warden: Warden, tenant: str, actor: Actor) -> None:
    follow_switches(warden, tenant, actor)
    with warden.write(tenant, actor) as tx:
        quarantined.drop_rolled_back(tx)
        due = sorted({row.store for row in schedules.due(tx) if row.store})
        ended = select(snapshots.c.store).filter_by(tenant_id=tenant).distinct()
        expiring = tx.db.scalars(ended.where(snapshots.c.expires_at <= tx.now)).all()
    for name in due:  # first, so that it can share the versions of one that expires
        attempt(TenantStore(warden, tenant, actor, name), _take_scheduled)
    for name in expiring:
        saved.expire(TenantStore(warden, tenant, actor, name))


def follow_switches(warden: Warden, tenant: str, actor: Actor) -> None:
    with warden.read(tenant) as tx:
        unsettled = or_(quarantine.c.state == "saved", returning.is_due(tx))
        waiting = select(quarantine.c.store).filter_by(tenant_id=tenant)
        waiting = waiting.where(unsettled, quarantined.UNFENCED)
        ordered = select(moves.c.store).filter_by(tenant_id=tenant, done=False)
        stores = sorted(tx.db.scalars(union(waiting, ordered)))
    for name in stores:
        store = TenantStore(warden, tenant, actor, name)
        if problem := attempt(store, _follow):
            _note_failure(store, problem)


def attempt(store: TenantStore, work: Callable[..., object], *args: Any) -> Problem | None:
    """A store that fails does not stop the others."""
    try:
        visiting(store, work, *args)
    except Problem as problem:
        structlog.get_logger().error("attached store failed", store=store.name, code=problem.code)
        return problem
    return None


def reach(_: Visit) -> None:
    """The visit itself shows that the store is there, and has snapshots."""


def _take_scheduled(visit: Visit) -> None:
    with visit.read() as tx:  # again, as another process may have held the lock meanwhile
        due = [row for row in schedules.due(tx) if row.store == visit.name]
    for row in due:
        taking.take(visit, "scheduled", row.name, timedelta(row.keep_days))
        with visit.write() as tx:
            schedules.mark_run(tx, row.name)


def _follow(visit: Visit) -> None:
    moving.carry_out(visit)
    returning.put_back(visit)


def _note_failure(store: TenantStore, problem: Problem) -> None:
    with store.write() as tx:
        undone = update(moves).filter_by(**store.columns, done=False)
        is_over = problem.code == UNSUPPORTED
        journalled.execute(tx, undone.values(detail=problem.detail, done=is_over))
        due = update(quarantine).filter_by(**store.columns).where(returning.is_due(tx))
        due = due.where(quarantine.c.detail.is_distinct_from(problem.detail))
        journalled.execute(tx, due.values(detail=problem.detail))
