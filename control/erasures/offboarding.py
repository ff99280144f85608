"""Erases a whole tenant from every store, and then destroys its key."""

from collections.abc import Collection
from datetime import UTC, datetime

import structlog
from sqlalchemy import select, union, update

from control.captures import erasing as copies
from control.config import LEDGER, Settings
from control.erasures import resuming, service
from control.erasures.models import erasures
from control.erasures.schemas import Erasure
from control.errors import Problem, invalid
from control.holds import service as holds
from control.keys import lifecycle
from control.ledger import disposal, erasing
from control.ledger.models import revisions
from control.ledger.store import LedgerStore, records_under
from control.purposes.models import consents
from control.requests import forgetting as requests
from control.scans import service as scans
from control.switches import service as switches
from control.switches.schemas import NewSwitch
from control.tokens import service as tokens
from control.transaction import SYSTEM, Tx
from control.warden import Warden
from erase.verdict import Status
from stores.contract import Person, Reading, Record, Store
from stores.whole_tenant import WholeTenant

EVERYONE = "*"


def begin(tx: Tx, settings: Settings, confirmation: str) -> Erasure:
    if confirmation != tx.tenant:
        raise invalid("confirm: must repeat the tenant's id")
    holds.require_none(tx)
    earlier = tx.db.execute(
        select(erasures).filter_by(tenant_id=tx.tenant, whole_tenant=True)
    ).first()
    if earlier and earlier.status in (Status.RUNNING, Status.COMPLETE):
        return service.get(tx, earlier.id)
    if earlier:
        resuming.take_up(tx, earlier)
    else:
        switches.throw(tx, NewSwitch(scope="tenant_writes", reason="The tenant is offboarded."))
    tokens.revoke_agents(tx)
    case = (
        earlier.id if earlier else service.create(tx, [EVERYONE], dry_run=False, whole_tenant=True)
    )
    tx.record("tenant.offboarding", id=case, stores=service.freeze_stores(tx, settings, case))
    return service.get(tx, case)


def as_a_whole(warden: Warden, stores: dict[str, Store]) -> dict[str, Store]:
    configured = warden.config.settings.stores
    whole: dict[str, Store] = {
        name: WholeTenant(
            store, sole_tenant=name in configured and len(set(configured[name].tenants)) == 1
        )
        for name, store in stores.items()
    }
    return whole | {LEDGER: _WholeLedger(warden)}


def destroy_keys(warden: Warden) -> None:
    """The last step, once every store is done. Until it succeeds, the case stays due."""
    due = select(*erasures.c["id", "tenant_id"]).filter_by(whole_tenant=True)
    with warden.data.read() as connection:
        cases = connection.execute(due.where(erasures.c.forget_at <= datetime.now(UTC))).all()
    for case, tenant in cases:
        try:
            lifecycle.destroy(warden, tenant, SYSTEM)
        except Problem as problem:
            structlog.get_logger().error("key not destroyed", erasure=case, code=problem.code)
            continue
        with warden.write(tenant, SYSTEM) as tx:
            tx.db.execute(update(erasures).filter_by(id=case).values(forget_at=None))
            tx.record("tenant.offboarded", id=case)


class _WholeLedger(LedgerStore):
    def _find(self, person: Person) -> list[Record]:
        with self._warden.read(person.tenant) as tx:
            return records_under(tx, _every_key(tx))

    def _delete(self, person: Person) -> None:
        with self._warden.write(person.tenant, SYSTEM) as tx:
            holds.require_none(tx)
            erasing.delete_rows(tx, _every_key(tx))
            scans.delete_all(tx)
            requests.delete_all(tx)
            copies.delete_rows(tx, _every_key(tx))
            disposal.request_scrub(tx)

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        remark = "The tenant's key is destroyed once every store is done."
        remark = f"{copies.remark(saved_ids)} {remark}".strip()
        return Reading(self._find(person), [], [], remark=remark)


def _every_key(tx: Tx) -> set[int]:
    owners = (select(t.c.key_id).filter_by(tenant_id=tx.tenant) for t in (revisions, consents))
    return set(tx.db.scalars(union(*owners, *copies.keys_in_use(tx))))
