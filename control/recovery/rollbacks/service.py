"""A rollback appends the opposite of what it undoes, so it can be undone in turn."""

import json

from sqlalchemy import insert, select, update

from control.base.errors import Problem, invalid, not_found
from control.base.ids import new_id
from control.base.paging import Page, page_of
from control.base.rows import fetch_by
from control.core.audit_log import milestones
from control.core.revisions import banks
from control.core.transaction import Tx
from control.memory.files import rollback as files
from control.memory.memories import forgetting
from control.recovery.rollbacks import choosing, plans, replaying
from control.recovery.rollbacks.choosing import Choice
from control.recovery.rollbacks.models import AppliedRollbackRow, rollbacks
from control.recovery.rollbacks.schemas import (
    NewRollback,
    PastRollback,
    Planning,
    Rollback,
    RollbackFilter,
)
from control.recovery.snapshots import service as snapshots
from control.recovery.taint import spread


def roll_back(tx: Tx, bank: str, request: NewRollback) -> Rollback:
    banks.require(tx, bank)
    since = snapshots.position_of(tx, bank, request.to) if request.to else -1
    if request.is_selective:
        bad = spread.written_by(tx, request, since)
        taint = choosing.as_judged(tx, bad, request, suspected=request.suspected)
        choice = choosing.without(tx, taint, request, bank, since)
    else:
        choice = choosing.as_it_was(tx, bank, since)
    rollback_id, before = new_id("rb"), None
    if not request.dry_run:
        before = snapshots.take(tx, bank, f"before {rollback_id}", for_undo=True).id
    facts = {"bank": bank, "to": request.to, "undo": before, **request.facts(tx)}
    rollback = carry_out(tx, rollback_id, choice, request, None, **facts)
    return rollback.model_copy(update={"undo": before})


def undo(tx: Tx, rollback_id: str, request: Planning) -> Rollback:
    """Writes made since are kept, as is whatever was changed again."""
    row = fetch_by(tx.db, AppliedRollbackRow, tenant_id=tx.tenant, id=rollback_id).first()
    if row is None:
        raise not_found("rollback")
    if row.undone_by:
        raise Problem(409, "already_undone", f"It was undone by {row.undone_by}.")
    choice = choosing.reversal(tx, json.loads(row.banks), row.first_position, row.last_position)
    reversal = carry_out(tx, new_id("rb"), choice, request, row.incident_id, undoes=rollback_id)
    if not request.dry_run:
        tx.db.execute(update(rollbacks).filter_by(id=rollback_id).values(undone_by=reversal.id))
    return reversal


def carry_out(
    tx: Tx,
    rollback_id: str,
    choice: Choice,
    request: Planning,
    incident: str | None,
    **facts: object,
) -> Rollback:
    if request.after and not request.dry_run:
        raise invalid("after: is for the pages of a dry run")
    plan = plans.make(tx, choice)
    if request.plan not in (None, plan.digest):
        raise Problem(409, "plan_changed", "Those memories have changed since. Plan again.")
    facts |= {"incident": incident, "plan": plan.digest, **plan.counts}
    if request.dry_run:
        position = tx.record("rollback.planned", id=rollback_id, **facts)
        with tx.db.begin_nested() as trial:
            plans.apply(tx, choice, list(plan.shifts.values()), position)
            items, more = plans.page(tx, plan, request)
            trial.rollback()
    else:
        position = milestones.record(tx, "rollback.applied", rollback_id, **facts)
        replaying.journal(tx, rollback_id, choice, incident=incident, undoes=facts.get("undoes"))
        forgetting.note_return(tx, plan.shifts.values())
        forgetting.note_forgotten_again(tx, choice.forgotten)
        plans.apply(tx, choice, list(plan.shifts.values()), position)
        for rewrite in plan.rewrites.values():
            files.apply(tx, rewrite, rollback_id)
        items, more = plans.page(tx, plan, request)
        row = {"id": rollback_id, "tenant_id": tx.tenant, "incident_id": incident}
        span = {"first_position": position, "last_position": tx.log.size - 1}
        made = {"banks": json.dumps(plan.banks), "created_at": tx.now}
        tx.db.execute(insert(rollbacks).values(**row, **span, **made))
    if compared := [step.id for step in items if step.diff or step.lines]:
        tx.record("memory.compared", memories=compared)
    return Rollback(
        id=rollback_id,
        dry_run=request.dry_run,
        plan=plan.digest,
        **plan.counts,
        items=items,
        next=more,
    )


def listing(tx: Tx, wanted: RollbackFilter) -> Page[PastRollback]:
    query = select(rollbacks).filter_by(tenant_id=tx.tenant)
    if wanted.incident:
        query = query.filter_by(incident_id=wanted.incident)
    return page_of(tx.db, query, rollbacks.c.id, wanted, _present)


def _present(row: AppliedRollbackRow) -> PastRollback:
    return PastRollback(
        **{**row._asdict(), "banks": json.loads(row.banks)}, incident=row.incident_id
    )
