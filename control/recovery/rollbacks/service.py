"""A rollback appends the opposite of what it undoes, so it can be undone in turn."""

import json
from collections.abc import Callable
from dataclasses import replace

from sqlalchemy import select

from control.access.caller import Caller
from control.base.errors import Problem, invalid, not_found
from control.base.ids import new_id
from control.base.paging import Page, page_of
from control.base.rows import fetch_by
from control.core import long_work
from control.core.revisions import banks
from control.core.transaction import Tx
from control.memory.ledger import rehashing
from control.recovery.rollbacks import applying, choosing, plans
from control.recovery.rollbacks.applying import Order
from control.recovery.rollbacks.models import AppliedRollbackRow, rollbacks
from control.recovery.rollbacks.plans import Plan
from control.recovery.rollbacks.schemas import (
    NewRollback,
    PastRollback,
    Planning,
    Rollback,
    RollbackFilter,
)
from control.recovery.snapshots import service as snapshots
from control.recovery.taint import spread


def of_bank(tx: Tx, bank: str, request: NewRollback) -> Order:
    banks.require(tx, bank)
    since = snapshots.position_of(tx, bank, request.to) if request.to else -1
    if request.is_selective:
        bad = spread.written_by(tx, request, since)
        taint = choosing.as_judged(tx, bad, request, suspected=request.suspected)
        choice = choosing.without(tx, taint, request, bank, since)
    else:
        choice = choosing.as_it_was(tx, bank, since)
    facts = {"bank": bank, "to": request.to, "undo": None, **request.facts(tx)}
    return Order(choice, facts, bank=bank)


def undoing(tx: Tx, rollback_id: str) -> Order:
    """Writes made since are kept, as is whatever was changed again."""
    row = fetch_by(tx.db, AppliedRollbackRow, tenant_id=tx.tenant, id=rollback_id).first()
    if row is None:
        raise not_found("rollback")
    if row.undone_by:
        raise Problem(409, "already_undone", f"It was undone by {row.undone_by}.")
    choice = choosing.reversal(tx, json.loads(row.banks), json.loads(row.spans))
    return Order(choice, {"undoes": rollback_id}, row.incident_id, undoes=rollback_id)


def carry_out(caller: Caller, request: Planning, choose: Callable[[Tx], Order]) -> Rollback:
    """It is planned without the write lock. A dry run takes that only to add its audit events."""
    if request.after and not request.dry_run:
        raise invalid("after: is for the pages of a dry run")
    rehashing.catch_up(caller.warden, caller.tenant)  # a release is found by its hashes
    rollback_id, snapshot = new_id("rb"), None
    if request.dry_run:
        with caller.read() as tx:
            order, plan = _plan(tx, request, choose(tx))
            items, more = plans.page(tx, plan, request)
        facts = order.facts | plan.counts
        with caller.write() as tx:
            tx.record("rollback.planned", id=rollback_id, **facts)
    else:
        with long_work.alone(caller.warden, caller.tenant, "history"):
            with caller.read() as tx:
                order, plan = _plan(tx, request, choose(tx))
                work = applying.prepare(tx, order, plan)
            plan, snapshot = applying.apply(caller, rollback_id, work, exactly=bool(request.plan))
        with caller.read() as tx:
            items, more = plans.page(tx, plan, request)
    if compared := [step.id for step in items if step.diff or step.lines]:
        with caller.write() as tx:
            tx.record("memory.compared", memories=compared)
    return Rollback(
        id=rollback_id,
        dry_run=request.dry_run,
        plan=plan.digest,
        **plan.counts,
        writes_outside_window=order.choice.outside,
        items=items,
        next=more,
        undo=snapshot,
    )


def _plan(tx: Tx, request: Planning, order: Order) -> tuple[Order, Plan]:
    plan = plans.make(tx, order.choice)
    plans.require_same(request.plan, plan.digest)
    facts = order.facts | {"incident": order.incident, "plan": plan.digest}
    return replace(order, facts=facts), plan


def listing(tx: Tx, wanted: RollbackFilter) -> Page[PastRollback]:
    query = select(rollbacks).filter_by(tenant_id=tx.tenant)
    if wanted.incident:
        query = query.filter_by(incident_id=wanted.incident)
    return page_of(tx.db, query, rollbacks.c.id, wanted, _present)


def _present(row: AppliedRollbackRow) -> PastRollback:
    return PastRollback(
        **{**row._asdict(), "banks": json.loads(row.banks)}, incident=row.incident_id
    )
