"""Moves a killed source's records out of a store: all are saved first, and only then removed."""

from collections import Counter
from collections.abc import Collection

from sqlalchemy import delete, func, insert, select, update

from control.base.errors import Problem, invalid
from control.base.ids import new_id
from control.core import journalled
from control.core.audit_log import milestones
from control.core.copies.models import quarantine
from control.core.settings.config import Settings
from control.core.transaction import Tx
from control.recovery.store_snapshots import quarantined, sealing
from control.recovery.store_snapshots.history import content_of
from control.recovery.store_snapshots.models import moves
from control.recovery.store_snapshots.visit import Visit
from control.recovery.tenant_store import settings_of
from control.rules.switches.schemas import StoreMove, Switch
from control.rules.switches.service import OnSources
from control.rules.switches.sources import SOURCE_SCOPES
from stores.contract import Swap

LISTED_REASONS = 3
EVERY_STORE = "*"


def order(tx: Tx, settings: Settings, switch: Switch | None, stores: Collection[str]) -> None:
    """In the switch's own transaction, so that the sweep takes the work up if this is killed."""
    if not stores:
        return
    if switch is None or switch.scope not in SOURCE_SCOPES:
        raise invalid("quarantine: needs a switch on a source, a domain or a prefix")
    if switch.lifted_at:
        raise Problem(409, "switch_lifted", "The switch is no longer on.")
    named = {each: settings_of(settings, tx.tenant, each) for each in set(stores) - {EVERY_STORE}}
    if unmapped := [name for name, store in named.items() if not store.maps_source]:
        raise invalid(f"quarantine: the config maps no source field of {min(unmapped)}")
    if EVERY_STORE in stores:
        named |= {n: s for n, s in settings.stores_of(tx.tenant).items() if s.maps_source}
    note_order(tx, switch.id, named)
    tx.record("store_quarantine.ordered", switch=switch.id, stores=sorted(named))


def note_order(tx: Tx, switch_id: str, stores: Collection[str]) -> None:
    for store in stores:
        which = {"switch_id": switch_id, "store": store, "tenant_id": tx.tenant}
        if not journalled.execute(tx, update(moves).filter_by(**which).values(done=False)):
            journalled.execute(tx, insert(moves).values(**which, done=False, moved=0, failed=0))


def progress(tx: Tx, switch_id: str) -> list[StoreMove]:
    whose = {"tenant_id": tx.tenant, "switch_id": switch_id}
    out = select(quarantine.c.store, func.count(), func.min(quarantine.c.detail)).filter_by(**whose)
    out = out.where(quarantined.UNFENCED, quarantine.c.state != "rolled_back")
    kept = {store: rest for store, *rest in tx.db.execute(out.group_by(quarantine.c.store))}
    ordered = {row.store: row._asdict() for row in tx.db.execute(select(moves).filter_by(**whose))}
    inherited = {"done": True, "moved": 0, "failed": 0, "detail": None}  # from another switch
    found = []
    for store in sorted(ordered.keys() | kept.keys()):
        move, (count, why) = ordered.get(store, inherited), kept.get(store, (0, None))
        now = {"store": store, "quarantined": count, "detail": why or move["detail"]}
        found.append(StoreMove.model_validate(move | now))
    return found


def carry_out(visit: Visit) -> None:
    _settle_interrupted(visit)
    undone = select(moves.c.switch_id).filter_by(**visit.columns, done=False)
    with visit.read() as tx:
        switch_ids = tx.db.scalars(undone.order_by(moves.c.switch_id)).all()
        in_force = OnSources(tx)
    for switch_id in switch_ids:
        left = Counter[str]()
        if switch_id in in_force.ids:
            left = _save(visit, switch_id, in_force)
            left += _remove(visit, switch_id)
        reasons = "; ".join(f"{n:,} as {why}" for why, n in left.most_common(LISTED_REASONS))
        detail = f"Left in the store: {reasons}." if left else None
        with visit.write() as tx:
            this = update(moves).filter_by(switch_id=switch_id, store=visit.name)
            journalled.execute(tx, this.values(done=True, failed=left.total(), detail=detail))


def _save(visit: Visit, switch_id: str, in_force: OnSources) -> Counter[str]:
    left = Counter[str]()
    everything = visit.connector.capture(visit.tenant)
    killed = (each for each in everything if switch_id in in_force.naming(each.source))
    for batch in sealing.batched(killed, sealing.size_of):
        whole = [each for each in batch if each.whole]
        with visit.write() as tx:
            sealed = sealing.seal_each(tx, visit.name, whole)
            saved = {"switch_id": switch_id, "state": "saved", "moved_at": tx.now}
            if rows := [{**row, **saved, "id": new_id("qr")} for _, row in sealed]:
                journalled.execute(tx, insert(quarantine), rows)
                tx.record(
                    "store_quarantine.saved", id=switch_id, store=visit.name, records=len(rows)
                )
        left["it is too large to be saved"] += len(batch) - len(whole)
        left["its subject is being erased"] += len(whole) - len(sealed)
    return +left


def _remove(visit: Visit, switch_id: str) -> Counter[str]:
    left = Counter[str]()
    saved = quarantined.of_store(visit.tenant, visit.name).filter_by(state="saved")
    for batch in quarantined.batches(visit, saved.filter_by(switch_id=switch_id)):
        refused = visit.put_back([Swap(image.id, image, None) for _, image in batch])
        left.update(refused.values())
        _settle(visit, {row.id: image.id not in refused for row, image in batch})
    return left


def _settle_interrupted(visit: Visit) -> None:
    """A kill left these saved. Only the store can say which of them were removed."""
    saved = quarantined.of_store(visit.tenant, visit.name).filter_by(state="saved")
    for batch in quarantined.batches(visit, saved):
        live = visit.live({image.id for _, image in batch})
        has_left = {row.id: content_of(live.get(each.id)) != each.content for row, each in batch}
        _settle(visit, has_left)


def _settle(visit: Visit, has_left: dict[str, bool]) -> None:
    stayed = [entry for entry in has_left if not has_left[entry]]
    these = quarantine.c.id.in_(has_left)
    with visit.write() as tx:
        journalled.execute(tx, delete(quarantine).where(quarantine.c.id.in_(stayed)))
        journalled.execute(tx, update(quarantine).where(these).values(state="moved"))
        by_switch = Counter(tx.db.scalars(select(quarantine.c.switch_id).where(these)))
        for switch_id, count in by_switch.items():
            this = update(moves).filter_by(switch_id=switch_id, store=visit.name)
            journalled.execute(tx, this.values(moved=moves.c.moved + count))
            facts = {"store": visit.name, "records": count}
            milestones.record(tx, "store_quarantine.moved", switch_id, **facts)
