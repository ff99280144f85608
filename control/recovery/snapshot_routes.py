from typing import Annotated

from fastapi import APIRouter, Query

from control.access.caller import TENANT, Paging, Responder, ResponderOrAuditor
from control.base.inputs import Name
from control.base.paging import Page
from control.recovery.snapshots import diff, schedules, service
from control.recovery.snapshots.diff import Difference, Span
from control.recovery.snapshots.schedules import NewSchedule, Schedule
from control.recovery.snapshots.service import NewSnapshot, Snapshot
from control.recovery.store_snapshots import upkeep
from control.recovery.store_snapshots.routes import store_of
from control.recovery.store_snapshots.visit import visiting

router = APIRouter(prefix=TENANT, tags=["Incidents"])


@router.post("/banks/{bank}/snapshots", status_code=201)
def take_snapshot(caller: Responder, bank: Name, body: NewSnapshot | None = None) -> Snapshot:
    """Mark the bank's present position. It costs the same at any size."""
    body = body or NewSnapshot()
    with caller.write() as tx:
        return service.give_name(tx, service.take(tx, bank, None, body.keep_days), body.name)


@router.post("/snapshots", status_code=201)
def take_snapshots(caller: Responder, body: NewSnapshot | None = None) -> Page[Snapshot]:
    """Take a snapshot of every bank, at one moment."""
    body = body or NewSnapshot()
    with caller.write() as tx:
        taken = service.take_all(tx, None, body.keep_days)
        return Page(items=[service.give_name(tx, each, body.name) for each in taken], next=None)


@router.get("/banks/{bank}/snapshots")
def list_snapshots(caller: ResponderOrAuditor, bank: Name, cursor: Paging) -> Page[Snapshot]:
    """List the bank's snapshots, oldest first."""
    with caller.read() as tx:
        return service.listing(tx, bank, cursor)


@router.delete("/banks/{bank}/snapshots/{snapshot_id}", status_code=204)
def delete_snapshot(caller: Responder, bank: Name, snapshot_id: Name) -> None:
    """Delete a snapshot. The sweep then empties the old revisions that only it kept."""
    with caller.write() as tx:
        service.drop(tx, bank, snapshot_id)


@router.get("/banks/{bank}/diff")
def diff_bank(
    caller: ResponderOrAuditor, bank: Name, span: Annotated[Span, Query()]
) -> Page[Difference]:
    """List the memories that differ between two snapshots, or between one and now."""
    span.require_allowed_for(caller.principal.role)
    with caller.write() if span.text else caller.read() as tx:
        start = service.position_of(tx, bank, span.start)
        end = service.position_of(tx, bank, span.to) if span.to else tx.log.size
        return diff.between(tx, bank, start, end, span)


@router.put("/snapshot-schedules/{name}")
def schedule_snapshots(caller: Responder, name: Name, body: NewSchedule) -> Schedule:
    """Have the sweep take snapshots, and delete each when its days are up."""
    if body.store:
        visiting(store_of(caller, body.store), upkeep.reach)
    with caller.write() as tx:
        return schedules.save(tx, name, body)


@router.get("/snapshot-schedules")
def list_snapshot_schedules(caller: ResponderOrAuditor, cursor: Paging) -> Page[Schedule]:
    """List the schedules, with the time that each last ran."""
    with caller.read() as tx:
        return schedules.listing(tx, cursor)


@router.delete("/snapshot-schedules/{name}", status_code=204)
def unschedule_snapshots(caller: Responder, name: Name) -> None:
    """End a schedule. Its snapshots stay until they expire."""
    with caller.write() as tx:
        schedules.drop(tx, name)
