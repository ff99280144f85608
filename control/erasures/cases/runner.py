"""Runs the erasures that are waiting. Each tenant's run by themselves."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Select, func, or_, select, update

from control.base import clock
from control.base.db import in_batches
from control.base.errors import Problem
from control.base.rows import fetch
from control.core.jobs import tenant_lock
from control.core.settings.config import INDEX, LEDGER
from control.core.transaction import SYSTEM
from control.core.warden import Warden
from control.erasures.cases import checking, closing, following, offboarding, resuming, stalls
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
Watch = Callable[[str, str], None]  # hears each store and step


def has_work(warden: Warden) -> bool:
    return bool(due(warden))


def due(warden: Warden, only: str | None = None) -> dict[str, str]:
    """For each tenant whose cases can get on, the id of one of them. The oldest comes first."""
    cases = select(erasures)
    cases = cases.filter_by(id=only) if only else cases
    to_forget = cases.filter_by(whole_tenant=False).where(erasures.c.forget_at <= clock.now())
    to_resume = cases.where(erasures.c.id.in_(select(resuming.due_steps().subquery().c.erasure_id)))
    with warden.data.read() as connection:
        timed = [*_first_of_each(connection, to_forget), *_first_of_each(connection, to_resume)]
        running = _first_of_each(connection, cases.where(_RUNNING))
    rows = [*timed, *(row for row in running if stalls.can_run(warden.key_store, row))]
    rows += (row for row in offboarding.keys_due(warden) if only in (None, row.id))
    found: dict[str, str] = {}
    for row in sorted(rows, key=lambda row: row.id):
        found.setdefault(row.tenant_id, row.id)
    return found


def _first_of_each(connection: Connection, cases: Select[Any]) -> Sequence[ErasureRow]:
    among = cases.subquery()
    firsts = select(func.min(among.c.id)).group_by(among.c.tenant_id)
    return fetch(connection, ErasureRow, select(erasures).where(erasures.c.id.in_(firsts))).all()


def needs_a_heavy_store(warden: Warden, tenant: str) -> bool:
    heavy = [name for name, store in warden.config.settings.stores.items() if store.heavy]
    due = or_(_RUNNING, steps.c.resumes_at <= clock.now())
    visits = select(steps.c.store).filter_by(tenant_id=tenant).join(erasures)
    with warden.data.read() as connection:
        return bool(connection.scalar(visits.where(due, steps.c.store.in_(heavy)).limit(1)))


def run_waiting(warden: Warden, *, only: str | None = None, watch: Watch | None = None) -> None:
    """Those of one tenant after another."""
    for tenant in due(warden, only):
        with tenant_lock(warden, tenant):
            run(warden, tenant, only=only, watch=watch)


def run(
    warden: Warden,
    tenant: str,
    *,
    only: str | None = None,
    watch: Watch | None = None,
    auditing: bool = False,
) -> None:
    """The caller holds the tenant's lock. Cases that wait together share one cross-check and one
    purge of each store."""
    if only is None:
        resuming.resume_due(warden, tenant)
    cases = list(_waiting_cases(warden, tenant, only))
    for case in cases:
        settle_absent(warden, case)
    following.settle_stopped(warden, tenant, cases)

    def report(store: str, step: str) -> None:
        with warden.data.write() as connection:
            for ids in in_batches(case.id for case in cases if store in case.waiting):
                at_store = update(steps).where(steps.c.erasure_id.in_(ids), steps.c.store == store)
                connection.execute(at_store.values(step=step))
        if watch:
            watch(store, step)

    stores = every_store(warden)
    check = checking.cross_check(warden, attached_among(stores), auditing=auditing)
    for case in cases:
        case.left_by_links = check.left_by_links(case.person)
    guard = following.guard(warden, tenant)
    workflow.run([case for case in cases if not case.whole_tenant], stores, check, report, guard)
    tenants = [case for case in cases if case.whole_tenant]
    workflow.run(tenants, offboarding.as_a_whole(warden, stores), check, report, guard)
    taken_up_again = closing.close(warden, cases)
    offboarding.destroy_keys(warden, tenant)
    closing.forget_identifiers(warden, clock.now(), tenant)
    if taken_up_again:
        run(warden, tenant, only=only, watch=watch, auditing=auditing)


def _waiting_cases(warden: Warden, tenant: str, only: str | None) -> Iterator[StoredCase]:
    query = select(erasures).filter_by(tenant_id=tenant).where(_RUNNING).order_by(erasures.c.id)
    with warden.data.read() as connection:
        rows = fetch(connection, ErasureRow, query.filter_by(id=only) if only else query).all()
    for row in rows:
        try:
            if not warden.key_store.is_wiped(row.tenant_id):
                yield StoredCase(warden, following.advance(warden, row))
            elif row.whole_tenant:
                yield KeylessCase(warden, row)
            else:
                with warden.write(row.tenant_id, SYSTEM) as tx:
                    resuming.stop(tx, row.id, Why.KEY_DESTROYED)
        except Problem as problem:
            stalls.report(row, problem)


def every_store(warden: Warden) -> dict[str, Store]:
    attached = checking.attached_stores(warden.config)
    index = {INDEX: IndexStore(warden)} if warden.engines.index else {}
    return {LEDGER: LedgerStore(warden), **index, **attached}


def attached_among(stores: Mapping[str, Store]) -> dict[str, Attached]:
    return {name: store for name, store in stores.items() if isinstance(store, Attached)}
