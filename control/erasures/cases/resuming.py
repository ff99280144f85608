"""Takes a case up again. It then signs a receipt that supersedes its last one."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from sqlalchemy import Select, select, update

from control.base import clock
from control.base.errors import Problem
from control.base.rows import fetch, fetch_by
from control.core import queue
from control.core.transaction import SYSTEM, Tx
from control.core.warden import Warden
from control.erasures.cases import case
from control.rules.external_locations.service import KINDS as OUTSIDE
from control.rules.fences import fences
from control.rules.fences.models import ErasureRow, erasures, has_reason, steps
from control.rules.holds import service as holds
from control.rules.switches import service as switches
from erase.reasons import Why, dump
from erase.verdict import State, Status

NOT_STARTED = {
    "step": "waiting",
    "state": State.UNCHECKED,
    "remaining": 0,
    "reasons": dump(Why.NOT_DONE()),
    "until": None,
    "resumes_at": None,
    "cross_check": None,
}


def take_up(tx: Tx, erasure: ErasureRow, stores: Collection[str] | None = None) -> None:
    """Visit these stores again, or all of them."""
    if erasure.status != Status.RUNNING:
        again = {"attempt": erasure.attempt + 1, "finished_at": None, "forget_at": None}
        running = update(erasures).filter_by(id=erasure.id).values(**again, status=Status.RUNNING)
        tx.db.execute(running)
    visits = update(steps).filter_by(erasure_id=erasure.id).where(steps.c.kind.not_in(OUTSIDE))
    if stores is not None:
        visits = visits.where(steps.c.store.in_(stores))
    tx.db.execute(visits.values(NOT_STARTED))
    queue.wake(tx.db, "erasure", erasure.id)


def is_called_off(tx: Tx, offboarding_id: str) -> bool:
    """An admin calls an offboarding off by lifting the switch that stops the tenant's writes."""
    return not (switches.stops_writes(tx, offboarding_id) or tx.keys.store.is_wiped(tx.tenant))


def may_delete_again(tx: Tx, erasure: ErasureRow) -> bool:
    """Not after a reopening: what a store holds of the subject from then on may stay."""
    if erasure.whole_tenant:
        return not is_called_off(tx, erasure.id)
    subjects = case.unseal_subjects(tx, erasure)
    return bool(subjects) and fences.all_stand(tx, subjects)


def after_release(tx: Tx) -> None:
    """Resume what a released hold may have stopped. One person's hold can stop another's case."""
    has_held = erasures.c.id.in_(select(steps.c.erasure_id).filter_by(state=State.HELD))
    cases = select(erasures).filter_by(tenant_id=tx.tenant, dry_run=False)
    query = cases.where(has_held, erasures.c.status != Status.RUNNING)
    for erasure in fetch(tx.db, ErasureRow, query).all():
        still_held = holds.covers_person(tx, case.unseal_subjects(tx, erasure))
        if not still_held and may_delete_again(tx, erasure):
            resume(tx, erasure, "hold_released")


def resume_other_tenants_cases(warden: Warden, since: datetime) -> None:
    """In a store that tenants share, an edge may lead to another's held record.

    Called once the release has committed, as a tenant's own transaction cannot see their cases.
    """
    with warden.data.read() as connection:
        tenants = holds.tenants_that_released_since(connection, since)
    real = steps.c.erasure_id.in_(select(erasures.c.id).filter_by(dry_run=False))
    tied = update(steps).filter_by(state=State.HELD).where(has_reason(Why.TIED))
    for tenant in tenants:
        shared = list(warden.config.settings.stores_of(tenant))
        theirs = tied.where(real, steps.c.store.in_(shared), steps.c.tenant_id != tenant)
        with warden.data.write() as connection:
            connection.execute(theirs.values(resumes_at=clock.now()))


def revisit_held(tx: Tx, erasure_id: str) -> None:
    """For a case that was still running when a hold was released."""
    held = update(steps).filter_by(erasure_id=erasure_id, state=State.HELD)
    tx.db.execute(held.where(steps.c.kind.not_in(OUTSIDE)).values(NOT_STARTED))


def resume(tx: Tx, erasure: ErasureRow, cause: str, stores: Collection[str] | None = None) -> None:
    take_up(tx, erasure, stores)
    tx.record("erasure.resumed", id=erasure.id, cause=cause)


def stop(tx: Tx, erasure_id: str, why: Why) -> None:
    """End a case that cannot run again. It signs no receipt."""
    unended = erasures.c.status.in_([Status.RUNNING, Status.HELD])
    this = update(erasures).filter_by(id=erasure_id).where(unended)
    if tx.db.execute(this.values(status=Status.INCOMPLETE, finished_at=tx.now)).rowcount:
        waiting = update(steps).filter_by(erasure_id=erasure_id).where(steps.c.step != "done")
        tx.db.execute(waiting.values(step="done", reasons=dump(why())))
        tx.record("erasure.stopped", id=erasure_id, status=Status.INCOMPLETE)


def due_steps() -> Select[Any]:
    due = steps.c.resumes_at <= clock.now()
    columns = steps.c["tenant_id", "erasure_id", "store"]
    return select(*columns).join(erasures).where(due, erasures.c.status != Status.RUNNING)


def resume_due(warden: Warden, tenant: str) -> None:
    with warden.data.read() as connection:
        its_steps = connection.execute(due_steps().where(steps.c.tenant_id == tenant))
        cases = {row.erasure_id for row in its_steps}
    for erasure_id in sorted(cases):
        with warden.write(tenant, SYSTEM) as tx:
            due = tx.db.execute(due_steps().where(steps.c.erasure_id == erasure_id))
            stores = [row.store for row in due]
            erasure = fetch_by(tx.db, ErasureRow, id=erasure_id).one()
            waiting = (
                update(steps).filter_by(erasure_id=erasure_id).where(steps.c.store.in_(stores))
            )
            try:
                if not may_delete_again(tx, erasure):
                    tx.db.execute(waiting.values(resumes_at=None))
                elif stores:
                    resume(tx, erasure, "due", stores)
            except Problem:  # the tenant's key is out of use, or its KMS is down
                is_enabled = tx.keys.store.row(tenant).state == "enabled"
                pause = case.backoff(tx, erasure.opened_at) if is_enabled else case.LONGEST_PAUSE
                tx.db.execute(waiting.values(resumes_at=tx.now + pause))
