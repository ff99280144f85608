"""Keeps a dry run, so that exactly its steps can be listed and applied later."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import insert, select

from control.base.errors import Problem, not_found
from control.base.ids import new_id
from control.base.paging import Cursor, Page
from control.core.transaction import Tx
from control.recovery.store_snapshots import history, taking
from control.recovery.store_snapshots import snapshots as saved
from control.recovery.store_snapshots.history import content_of
from control.recovery.store_snapshots.models import plans
from control.recovery.store_snapshots.planning import LISTED, Planner, Tally
from control.recovery.store_snapshots.schemas import StoreRollback, StoreStep, Undoing
from control.recovery.store_snapshots.visit import Visit
from control.recovery.tenant_store import TenantStore

LIFETIME = timedelta(days=1)


@dataclass(frozen=True)
class Plan:
    what: Undoing
    snapshot_id: str
    fingerprint: str


def make(visit: Visit, what: Undoing) -> StoreRollback:
    plan_id, now = new_id("plan"), taking.take(visit, "working", keep=LIFETIME).id
    planner, tally = Planner(visit, what, now), Tally()
    planner.require_same_mapping()
    with visit.read() as tx:
        position = saved.find(tx, visit.name, now).position
    for batch in planner.batches():
        for decision in batch:
            tally.add(decision)
            tally.mark(decision, position)
    named = {"id": plan_id, "store": visit.name}
    with visit.write() as tx:
        sealed = tx.keys.index_key.seal(what.model_dump_json().encode(), ("plan", plan_id))
        kept = {"snapshot_id": now, "sealed": sealed, "fingerprint": tally.fingerprint}
        tx.db.execute(insert(plans).values(**named, **kept, tenant_id=tx.tenant))
        tx.record("store_rollback.planned", **facts(tx, visit.name, what) | named | tally.counts)
    listed = {**dict(planner.page(b"", LISTED)), **tally.counts}
    return StoreRollback.model_validate({**named, **listed, "dry_run": True, "plan": plan_id})


def find(tx: Tx, store: str, plan_id: str) -> Plan:
    query = select(plans).filter_by(tenant_id=tx.tenant, store=store, id=plan_id)
    row = tx.db.execute(query).first()
    if row is None or saved.is_expired(tx, saved.find(tx, store, row.snapshot_id)):
        raise not_found("plan for that store; one lasts a day")
    what = Undoing.model_validate_json(tx.keys.index_key.unseal(row.sealed, ("plan", plan_id)))
    return Plan(what, row.snapshot_id, row.fingerprint)


def steps(store: TenantStore, plan_id: str, cursor: Cursor) -> Page[StoreStep]:
    with store.read() as tx:
        plan = find(tx, store.name, plan_id)
    planner = Planner(store, plan.what, plan.snapshot_id)
    return planner.page(history.record_of(cursor.after), cursor.limit)


def confirm(visit: Visit, plan: Plan, fresh: str) -> None:
    """Refuse the plan unless each record in the snapshot `fresh` is as it was planned for, or
    already as wanted."""
    with visit.read() as tx:
        planned, now = (saved.find(tx, visit.name, s).position for s in (plan.snapshot_id, fresh))
    changed, tally = 0, Tally()
    for batch in Planner(visit, plan.what, plan.snapshot_id).batches(also=[fresh]):
        for each in batch:
            tally.mark(each, planned)
            found = content_of(history.image_of(each.found.at(now)))
            changed += each.changes and found not in map(content_of, (each.current, each.wanted))
    if changed or tally.fingerprint != plan.fingerprint:
        with suppress(Problem):  # a hold may want it
            saved.remove(visit, fresh)
        cause = f"{changed:,} of its records changed" if changed else "its steps no longer hold"
        raise Problem(409, "plan_changed", f"Nothing was done, because {cause}. Plan again.")


def facts(tx: Tx, store: str, what: Undoing) -> dict[str, object]:
    """For the audit log."""
    found = {"store": store, **what.model_dump(include={"to", "through", "incident"})}
    if what.origin:
        scope, target = what.origin
        found[f"{scope}_hash"] = tx.keys.source_hash(target)
    return found
