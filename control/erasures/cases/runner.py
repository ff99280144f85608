"""Runs the erasures that are waiting. The caller holds the job lock."""

from collections.abc import Callable, Iterator, Mapping

from sqlalchemy import or_, select, update

from control.base import clock
from control.base.db import in_batches
from control.base.errors import Problem
from control.base.rows import fetch
from control.core.settings.config import INDEX, LEDGER
from control.core.transaction import SYSTEM
from control.core.warden import Warden
from control.erasures.cases import checking, closing, offboarding, resuming, stalls
from control.erasures.cases.absent_stores import settle_absent
from control.erasures.cases.case import KeylessCase, StoredCase
from control.erasures.governed.index import IndexStore
from control.erasures.governed.ledger import LedgerStore
from control.rules.fences.models import ErasureRow, erasures, steps
from erase import workflow
from erase.reasons import Why
from erase.verdict import Status
from stores.attached import Attached
from stores.contract import Store

_RUNNING = erasures.c.status == Status.RUNNING


def has_work(warden: Warden) -> bool:
    return any(due(warden))


def due(warden: Warden, only: str | None = None) -> Iterator[str]:
    """The ids of the cases that can get on: of those that are running, one for each tenant."""
    cases = select(erasures)
    cases = cases.filter_by(id=only) if only else cases
    to_forget = cases.filter_by(whole_tenant=False).where(erasures.c.forget_at <= clock.now())
    to_resume = cases.where(erasures.c.id.in_(select(resuming.due_steps().subquery().c.erasure_id)))
    with warden.data.read() as connection:
        timed = [*connection.scalars(to_forget.limit(1)), *connection.scalars(to_resume.limit(1))]
        one_of_each = {
            row.tenant_id: row for row in fetch(connection, ErasureRow, cases.where(_RUNNING))
        }
    yield from timed
    yield from (row.id for row in one_of_each.values() if stalls.can_run(warden.key_store, row))
    yield from (row.id for row in offboarding.keys_due(warden) if only in (None, row.id))


def needs_a_heavy_store(warden: Warden) -> bool:
    heavy = [name for name, store in warden.config.settings.stores.items() if store.heavy]
    due = or_(_RUNNING, steps.c.resumes_at <= clock.now())
    visits = select(steps.c.store).join(erasures).where(due, steps.c.store.in_(heavy))
    with warden.data.read() as connection:
        return connection.execute(visits.limit(1)).first() is not None


def run_waiting(
    warden: Warden,
    *,
    only: str | None = None,
    watch: Callable[[str, str], None] | None = None,
    auditing: bool = False,
) -> None:
    """Cases that wait together share one cross-check and one purge of each store."""
    if only is None:
        resuming.resume_due(warden)
    cases = list(_waiting_cases(warden, only))
    for case in cases:
        settle_absent(warden, case)

    def report(store: str, step: str) -> None:
        with warden.data.write() as connection:
            for ids in in_batches(case.id for case in cases if store in case.waiting):
                at_store = update(steps).where(steps.c.erasure_id.in_(ids), steps.c.store == store)
                connection.execute(at_store.values(step=step))
        if watch:
            watch(store, step)

    stores = every_store(warden)
    check = checking.cross_check(warden, attached_among(stores), auditing=auditing)
    workflow.run([case for case in cases if not case.whole_tenant], stores, check, report)
    tenants = [case for case in cases if case.whole_tenant]
    workflow.run(tenants, offboarding.as_a_whole(warden, stores), check, report)
    taken_up_again = closing.close(warden, cases)
    offboarding.destroy_keys(warden)
    closing.forget_identifiers(warden, clock.now())
    if taken_up_again:
        run_waiting(warden, only=only, watch=watch, auditing=auditing)


def _waiting_cases(warden: Warden, only: str | None) -> Iterator[StoredCase]:
    query = select(erasures).where(_RUNNING).order_by(erasures.c.id)
    with warden.data.read() as connection:
        rows = fetch(connection, ErasureRow, query.filter_by(id=only) if only else query).all()
    for row in rows:
        try:
            if not warden.key_store.is_wiped(row.tenant_id):
                yield StoredCase(warden, row)
            elif row.whole_tenant:
                yield KeylessCase(warden, row)
            else:
                with warden.write(row.tenant_id, SYSTEM) as tx:
                    resuming.stop(tx, row.id, Why.KEY_DESTROYED)
        except Problem as problem:  # one tenant's missing key must not hold up the others
            stalls.report(row, problem)


def every_store(warden: Warden) -> dict[str, Store]:
    attached = checking.attached_stores(warden.config)
    index = {INDEX: IndexStore(warden)} if warden.engines.index else {}
    return {LEDGER: LedgerStore(warden), **index, **attached}


def attached_among(stores: Mapping[str, Store]) -> dict[str, Attached]:
    return {name: store for name, store in stores.items() if isinstance(store, Attached)}
