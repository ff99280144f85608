from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import JSONResponse

from control.access.caller import TENANT, Responder
from control.base.inputs import Name
from control.base.paging import Page
from control.recovery.store_snapshots import moving
from control.recovery.store_snapshots.routes import follow
from control.rules.switches import service
from control.rules.switches.schemas import NewSwitch, StillOut, Switch, SwitchFilter, ThrownSwitch

router = APIRouter(prefix=f"{TENANT}/kill-switches", tags=["Incidents"])


@router.post("", status_code=201)
def throw_switch(caller: Responder, body: NewSwitch) -> ThrownSwitch:
    """Refuse the target's writes, and hide its memories and all that derives from them."""
    with caller.write() as tx:
        switch = service.throw(tx, body)
        moving.order(tx, caller.warden.config.settings, switch, body.quarantine)
    if body.quarantine:
        switch.quarantine = follow(caller, switch.id)
    switch.unbound_stores = caller.stores
    return switch


@router.get("")
def list_switches(caller: Responder, wanted: Annotated[SwitchFilter, Query()]) -> Page[Switch]:
    """List the kill switches, lifted ones included."""
    with caller.read() as tx:
        return service.listing(tx, wanted)


@router.delete(
    "/{switch_id}",
    status_code=204,
    responses={200: {"model": StillOut, "description": "Lifted, but records are still out."}},
)
def lift_switch(caller: Responder, switch_id: Name) -> Response:
    """Lift a switch. What it hid is recalled again, and what it moved out goes back, unless that
    was rolled back."""
    with caller.write() as tx:
        service.lift(tx, switch_id)
    moves = follow(caller, switch_id)
    if still_out := sum(move.quarantined for move in moves):
        return JSONResponse(
            StillOut(id=switch_id, still_out=still_out, quarantine=moves).model_dump()
        )
    return Response(status_code=204)


@router.get("/{switch_id}")
def get_switch(caller: Responder, switch_id: Name) -> Switch:
    """Get one kill switch."""
    with caller.read() as tx:
        return service.get(tx, switch_id)
