"""Erases a whole tenant from every store, and then destroys its key."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime

from sqlalchemy import select, union, update

from control.access.tokens import service as tokens
from control.base import clock
from control.base.errors import Problem, invalid
from control.base.rows import fetch, fetch_by
from control.core.holder import Holder, Owners
from control.core.revisions.models import revisions
from control.core.settings.config import INDEX, LEDGER, Settings
from control.core.transaction import SYSTEM, Tx
from control.core.warden import Warden
from control.erasures.cases import resuming, service, stalls
from control.erasures.cases.case import EVERYONE
from control.erasures.cases.schemas import Erasure
from control.erasures.governed import tenant_key
from control.erasures.governed.index import WholeIndex
from control.erasures.governed.ledger import LedgerStore, owners_keys
from control.memory.ledger import disposal
from control.recovery.store_snapshots import erasing as copies
from control.rules.fences.models import ErasureRow, erasures
from control.rules.holds import service as holds
from control.rules.purposes.models import consents
from control.rules.switches import service as switches
from erase.verdict import Status
from stores.contract import Person, Reading, Record, Store
from stores.whole_tenant import WholeTenant


def begin(tx: Tx, settings: Settings, confirmation: str) -> Erasure:
    if confirmation != tx.tenant:
        raise invalid("confirm: must repeat the tenant's id")
    holds.require_none(tx)
    earlier = case_of(tx)
    if earlier and earlier.status == Status.RUNNING:
        return service.get(tx, earlier.id)
    if earlier:
        resuming.take_up(tx, earlier)
    case = earlier.id if earlier else service.create(tx, dry_run=False, whole_tenant=True)
    tokens.revoke_agents(tx)
    tx.record("tenant.offboarding", id=case, stores=service.freeze_stores(tx, settings, case))
    if not tx.keys.store.is_wiped(tx.tenant):
        if not switches.stops_writes(tx, case):
            switches.stop_writes(tx, case, "The tenant is offboarded.")
        service.name_subjects(tx, case, [EVERYONE])
        service.journal_opening(tx, case)
    return service.get(tx, case)


def case_of(tx: Tx) -> ErasureRow | None:
    return fetch_by(tx.db, ErasureRow, tenant_id=tx.tenant, whole_tenant=True).first()


def as_a_whole(warden: Warden, stores: dict[str, Store]) -> dict[str, Store]:
    configured = warden.config.settings.stores
    whole: dict[str, Store] = {
        name: WholeTenant(
            store, sole_tenant=name in configured and len(set(configured[name].tenants)) == 1
        )
        for name, store in stores.items()
    }
    index = {INDEX: WholeIndex(warden)} if warden.engines.index else {}
    return {**whole, LEDGER: _WholeLedger(warden), **index}


def keys_due(warden: Warden, tenant: str | None = None) -> Iterator[ErasureRow]:
    """The cases with only their last step left, unless a hold or an admin has stopped it."""
    due = select(erasures).filter_by(whole_tenant=True)
    due = due.filter_by(tenant_id=tenant) if tenant else due
    with warden.data.read() as connection:
        cases = fetch(connection, ErasureRow, due.where(erasures.c.forget_at <= clock.now())).all()
    for case in cases:
        with warden.read(case.tenant_id) as tx:
            is_stopped = holds.has_any(tx) or resuming.is_called_off(tx, case.id)
        if not is_stopped:
            yield case


def destroy_keys(warden: Warden, tenant: str) -> None:
    """The last step, once every store is done. Until it succeeds, the case stays due."""
    for case in keys_due(warden, tenant):
        try:
            tenant_key.destroy(warden, case.tenant_id, SYSTEM)
        except Problem as problem:
            stalls.report(case, problem)
            continue
        with warden.write(case.tenant_id, SYSTEM) as tx:
            tx.db.execute(update(erasures).filter_by(id=case.id).values(forget_at=None))
            tx.record("tenant.offboarded", id=case.id)


class _WholeLedger(LedgerStore):
    def _find(self, person: Person) -> list[Record]:
        with self._warden.read(person.tenant) as tx:
            return self._records(tx, _everyone(tx, self._holders))

    def _delete(self, person: Person) -> None:
        self._delete_most(person.tenant, lambda tx: _everyone(tx, self._holders), holds.has_any)
        with self._warden.write(person.tenant, SYSTEM) as tx:
            holds.require_none(tx)
            empty_ledger(tx, self._holders)
            tx.keys.journal("ledger_emptied")
            disposal.request_scrub(tx)

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        remark = "The tenant's key is destroyed once every store is done."
        remark = f"{copies.remark(saved_ids)} {remark}".strip()
        return Reading(self._find(person), [], [], remark=remark)


def empty_ledger(tx: Tx, holders: Sequence[Holder]) -> None:
    everyone = _everyone(tx, holders)
    for holder in holders:
        holder.delete(tx, everyone)
        holder.delete_tenant(tx)


def _everyone(tx: Tx, holders: Sequence[Holder]) -> Owners:
    ours = (each.filter_by(tenant_id=tx.tenant) for each in owners_keys(holders))
    return Owners(set(filter(None, tx.db.scalars(union(*ours)))))


def has_rows_since(tx: Tx, time: datetime) -> bool:
    """Whether the tenant has stayed on after its ledger was emptied at that time."""
    times = {revisions: revisions.c.created_at, consents: consents.c.recorded_at}
    later = (select(t.c.id).filter_by(tenant_id=tx.tenant).where(times[t] > time) for t in times)
    return any(tx.db.execute(query.limit(1)).first() for query in later)
