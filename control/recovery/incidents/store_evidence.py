"""An incident's part in the attached stores."""

from collections.abc import Collection
from datetime import timedelta

from sqlalchemy import select

from control.access.caller import Caller
from control.base.rows import fetch
from control.core.transaction import Tx
from control.recovery.incidents.schemas import Incident
from control.recovery.store_snapshots import moving, rollbacks, taking, upkeep
from control.recovery.store_snapshots.models import AppliedRow, applied, snapshots
from control.recovery.store_snapshots.schemas import IncidentStore
from control.recovery.tenant_store import TenantStore


def preserve(caller: Caller, incident: Incident, days: int) -> list[IncidentStore]:
    """Carry out its switch's orders. Then take a snapshot of those stores, and of all that have
    one already: no other store's records are copied without being asked for."""
    upkeep.follow_switches(caller.warden, caller.tenant, caller.principal.actor)
    with caller.read() as tx:
        known = select(snapshots.c.store).filter_by(tenant_id=tx.tenant, state="taken").distinct()
        stores = {*tx.db.scalars(known), *(each.store for each in summary(tx, incident))}
    stores &= set(caller.stores)
    for name in sorted(stores):
        store = TenantStore.of(caller, name)
        upkeep.attempt(store, taking.take, "incident", incident.id, timedelta(days))
    with caller.read() as tx:
        return summary(tx, incident, stores)


def summary(tx: Tx, incident: Incident, also: Collection[str] = ()) -> list[IncidentStore]:
    its = {"tenant_id": tx.tenant, "kind": "incident", "name": incident.id, "state": "taken"}
    taken = {row.store: row.id for row in tx.db.execute(select(snapshots).filter_by(**its))}
    moves = {m.store: m for m in moving.progress(tx, incident.switch.id)} if incident.switch else {}
    past = select(applied).filter_by(tenant_id=tx.tenant, incident_id=incident.id)
    undone = list(map(rollbacks.present, fetch(tx.db, AppliedRow, past.order_by(applied.c.id))))
    return [
        IncidentStore(
            store=store,
            snapshot=taken.get(store),
            quarantine=moves.get(store),
            rollbacks=[each for each in undone if each.store == store],
        )
        for store in sorted({*also, *taken, *moves, *(each.store for each in undone)})
    ]
