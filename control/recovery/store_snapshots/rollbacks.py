"""Plans a rollback of an attached store, applies one, and undoes one.

Each record is swapped only if it still is as it was planned for, and one that is already as wanted
counts as done. So a rollback that was killed is finished by asking for it again.
"""

from datetime import timedelta

from sqlalchemy import insert, select, update

from control.base.errors import invalid, not_found
from control.base.ids import new_id
from control.base.paging import Cursor, Page, page_of
from control.base.rows import fetch
from control.core.audit_log import milestones
from control.core.transaction import Tx
from control.memory.retention import schedule
from control.recovery import incident_cases
from control.recovery.store_snapshots import planning, plans, taking
from control.recovery.store_snapshots.after_snapshot import AfterSnapshot
from control.recovery.store_snapshots.applying import Run
from control.recovery.store_snapshots.models import AppliedRow, applied
from control.recovery.store_snapshots.planning import Planner, Tally
from control.recovery.store_snapshots.schemas import (
    PastStoreRollback,
    StorePlanning,
    StoreRollback,
    Undoing,
)
from control.recovery.store_snapshots.visit import Visit
from control.rules.operator_text.service import REMOVED
from control.rules.switches.sources import SOURCE_SCOPES


def roll_back(visit: Visit, what: Undoing, how: StorePlanning) -> StoreRollback:
    if what.incident and not what.origin:
        what = _with_the_incidents_source(visit, what)
    return _carry_out(visit, what, how)


def undo(visit: Visit, rollback_id: str, how: StorePlanning) -> StoreRollback:
    with visit.read() as tx:
        query = select(applied).filter_by(tenant_id=tx.tenant, store=visit.name, id=rollback_id)
        if (row := fetch(tx.db, AppliedRow, query).first()) is None:
            raise not_found("rollback of that store")
    what = Undoing(to=row.before, through=row.after, incident=row.incident_id)
    return _carry_out(visit, what, how, undoes=rollback_id)


def listing(tx: Tx, store: str, cursor: Cursor) -> Page[PastStoreRollback]:
    query = select(applied).filter_by(tenant_id=tx.tenant, store=store)
    return page_of(tx.db, query, applied.c.id, cursor, present)


def present(row: AppliedRow) -> PastStoreRollback:
    return PastStoreRollback(**row._asdict(), incident=row.incident_id)


def _with_the_incidents_source(visit: Visit, what: Undoing) -> Undoing:
    with visit.read() as tx:
        origin = incident_cases.load(tx, str(what.incident)).given.origin
    source = origin.model_dump(include=set(SOURCE_SCOPES), exclude_none=True)
    if not (source and visit.connector.knows_sources):
        return what
    if REMOVED in source.values():
        raise invalid("the incident's source named a person who was erased, so give the source")
    if (origin.since or origin.until) and not what.to:
        raise invalid("the incident is limited in time, so give to, a snapshot from before it")
    return what.model_copy(update=source)


def _carry_out(
    visit: Visit, what: Undoing, how: StorePlanning, undoes: str | None = None
) -> StoreRollback:
    with visit.read() as tx:
        plan = plans.find(tx, visit.name, how.plan) if how.plan else None
        if plan and what not in (Undoing(), plan.what):
            raise invalid("plan: was made for another rollback")
        what = plan.what if plan else what
        _require_sense(tx, visit, what)
        keep = timedelta(max(schedule.current(tx).superseded_days, plans.LIFETIME.days))
    if how.dry_run:
        return plans.make(visit, what)

    rollback_id = new_id("rb")
    before = taking.take(visit, "rollback", f"before {rollback_id}", keep).id
    Planner(visit, what, before).require_same_mapping()
    if plan:
        plans.confirm(visit, plan, before)
    with visit.write() as tx:
        after = AfterSnapshot(tx, visit.name, before, f"after {rollback_id}")
        named = {"id": rollback_id, "tenant_id": tx.tenant, "store": visit.name}
        span = {"before": before, "after": after.id, "created_at": tx.now}
        row = {**named, **span, "incident_id": what.incident, **Tally().counts}
        tx.db.execute(insert(applied), row)
        facts = {**plans.facts(tx, visit.name, what), "plan": how.plan, "undoes": undoes}
        milestones.record(tx, "store_rollback.started", rollback_id, **facts, undo=before)

    run = Run(visit, Planner(visit, what, plan.snapshot_id if plan else before), after)
    run.make_all()
    counts = run.tally.counts
    with visit.write() as tx:
        after.recount(tx)
        this = update(applied).filter_by(id=rollback_id)
        tx.db.execute(this.values(**counts, finished_at=tx.now))
        tx.db.execute(update(applied).filter_by(id=undoes).values(undone_by=rollback_id))
        milestones.record(tx, "store_rollback.applied", rollback_id, **facts, **counts)
    done = {"dry_run": False, "plan": how.plan, "items": run.conflicts, "undo": before}
    return StoreRollback.model_validate({**named, **done, **counts})


def _require_sense(tx: Tx, visit: Visit, what: Undoing) -> None:
    if what.origin and not visit.connector.knows_sources:
        raise invalid("the store's records have no source; give to and through instead")
    if not (what.to or what.origin):
        raise invalid("give to, source, source_domain or source_prefix")
    if what.incident:
        incident_cases.load(tx, what.incident)
    planning.span_of(tx, visit.name, what)
