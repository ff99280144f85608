from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Query

from control.access.caller import TENANT, Caller, Paging, Responder, ResponderOrAuditor
from control.base.inputs import Input, Name
from control.base.paging import Page
from control.recovery.snapshots.service import NewSnapshot
from control.recovery.store_snapshots import (
    diff,
    moving,
    plans,
    quarantined,
    rollbacks,
    snapshots,
    taking,
    upkeep,
)
from control.recovery.store_snapshots.diff import StoreSpan
from control.recovery.store_snapshots.schemas import (
    NewStoreRollback,
    PastStoreRollback,
    QuarantinedRecord,
    StoreDifference,
    StorePlanning,
    StoreRollback,
    StoreSnapshot,
    StoreStep,
)
from control.recovery.store_snapshots.visit import visiting
from control.recovery.tenant_store import TenantStore, settings_of
from control.rules.holds import following
from control.rules.switches import service as switches
from control.rules.switches.schemas import StoreMove, Stores

router = APIRouter(prefix=TENANT, tags=["Incidents in attached stores"])


class Moving(Input):
    quarantine: Stores


def store_of(caller: Caller, name: str, *, even_if_detached: bool = False) -> TenantStore:
    """What was copied from a store can still be listed and deleted once it has left the config."""
    with caller.read() as tx:
        if not (even_if_detached and snapshots.knows(tx, name)):
            settings_of(caller.warden.config.settings, caller.tenant, name)
    return TenantStore.of(caller, name)


def follow(caller: Caller, switch_id: str) -> list[StoreMove]:
    """Move and return records as the switches now say, and tell how this one stands."""
    upkeep.follow_switches(caller.warden, caller.tenant, caller.principal.actor)
    with caller.read() as tx:
        return moving.progress(tx, switch_id)


@router.post("/stores/{store}/snapshots", status_code=201)
def take_store_snapshot(
    caller: Responder, store: Name, body: NewSnapshot | None = None
) -> StoreSnapshot:
    """Read the tenant's records through, and save those that changed since the last snapshot."""
    body = body or NewSnapshot()
    keep = timedelta(body.keep_days) if body.keep_days else None
    return visiting(store_of(caller, store), taking.take, "manual", body.name, keep)


@router.get("/stores/{store}/snapshots")
def list_store_snapshots(
    caller: ResponderOrAuditor, store: Name, cursor: Paging
) -> Page[StoreSnapshot]:
    """List the store's snapshots, oldest first."""
    store_of(caller, store, even_if_detached=True)
    with caller.read() as tx:
        return snapshots.listing(tx, store, cursor)


@router.delete("/stores/{store}/snapshots/{snapshot_id}", status_code=204)
def delete_store_snapshot(caller: Responder, store: Name, snapshot_id: Name) -> None:
    """Delete a snapshot, and free what no other needs."""
    following.require_followed(caller.warden, caller.tenant)
    snapshots.remove(store_of(caller, store, even_if_detached=True), snapshot_id)


@router.get("/stores/{store}/diff")
def diff_store(
    caller: ResponderOrAuditor, store: Name, span: Annotated[StoreSpan, Query()]
) -> Page[StoreDifference]:
    """List the records that differ between two snapshots, or between one and now."""
    span.require_allowed_for(caller.principal.role)
    personal = caller.principal.role != "auditor"
    return diff.between(store_of(caller, store), span, personal=personal)


@router.post("/stores/{store}/rollbacks")
def roll_back_store(caller: Responder, store: Name, body: NewStoreRollback) -> StoreRollback:
    """Return the store to a snapshot, or undo one source's records or one span's changes."""
    return visiting(store_of(caller, store), rollbacks.roll_back, body.undoing, body)


@router.get("/stores/{store}/plans/{plan_id}")
def list_store_steps(
    caller: Responder, store: Name, plan_id: Name, cursor: Paging
) -> Page[StoreStep]:
    """List what a dry run would remove, restore, keep and leave in conflict."""
    return plans.steps(store_of(caller, store), plan_id, cursor)


@router.get("/stores/{store}/rollbacks")
def list_store_rollbacks(
    caller: ResponderOrAuditor, store: Name, cursor: Paging
) -> Page[PastStoreRollback]:
    """List the store's rollbacks that were applied."""
    store_of(caller, store, even_if_detached=True)
    with caller.read() as tx:
        return rollbacks.listing(tx, store, cursor)


@router.post("/stores/{store}/rollbacks/{rollback_id}/undo")
def undo_store_rollback(
    caller: Responder, store: Name, rollback_id: Name, body: StorePlanning | None = None
) -> StoreRollback:
    """Reverse a rollback, and keep what was written since."""
    return visiting(store_of(caller, store), rollbacks.undo, rollback_id, body or StorePlanning())


@router.get("/stores/{store}/quarantine")
def list_store_quarantine(
    caller: Responder, store: Name, cursor: Paging
) -> Page[QuarantinedRecord]:
    """List the records that kill switches have moved out of the store. The read is audited."""
    store_of(caller, store, even_if_detached=True)
    with caller.write() as tx:
        return quarantined.listing(tx, store, cursor)


@router.delete("/stores/{store}/quarantine/{entry}", status_code=204)
def discard_store_record(caller: Responder, store: Name, entry: Name) -> None:
    """Delete a quarantined record, so that it never goes back."""
    following.require_followed(caller.warden, caller.tenant)
    with caller.write() as tx:
        quarantined.discard(tx, store, entry)


@router.post("/kill-switches/{switch_id}/stores")
def move_switch_records(caller: Responder, switch_id: Name, body: Moving) -> Page[StoreMove]:
    """Move into quarantine what these stores hold now of the source of a switch that is on."""
    with caller.write() as tx:
        switch = switches.get(tx, switch_id)
        moving.order(tx, caller.warden.config.settings, switch, body.quarantine)
    return Page(items=follow(caller, switch_id), next=None)


@router.get("/kill-switches/{switch_id}/stores")
def list_switch_moves(caller: Responder, switch_id: Name) -> Page[StoreMove]:
    """Say what a switch has moved out of each attached store, and what is still in quarantine."""
    with caller.read() as tx:
        return Page(items=moving.progress(tx, switches.get(tx, switch_id).id), next=None)
