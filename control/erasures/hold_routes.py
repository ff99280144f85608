from fastapi import APIRouter, Request
from pydantic import Field

from control.access.caller import TENANT, Paging, Privacy, PrivacyOrResponder
from control.base.inputs import Name
from control.base.paging import Page
from control.erasures.cases import resuming
from control.erasures.cases import service as erasures
from control.rules.holds import following, service
from control.rules.holds.service import Hold, NewHold
from erase.links.showing import cause_of

router = APIRouter(prefix=f"{TENANT}/holds", tags=["Erasure"])


class PlacedHold(Hold):
    unbound_stores: list[str] = Field(
        description="Attached stores that cannot tell what this hold covers. Erasures go on there."
    )
    deleting_stores: list[str] = Field(
        description="Attached stores in which an erasure's delete had begun. It may still finish."
    )
    unfollowed: str | None = Field(
        description="Why the links could not say what it covers. Until they can, nothing of the "
        "tenant's is destroyed."
    )


@router.post("", status_code=201)
def place_hold(caller: PrivacyOrResponder, body: NewHold) -> PlacedHold:
    """Stop erasure, expiry and key destruction for a subject, a bank or a source."""
    with caller.write() as tx:
        hold = service.place(tx, body)
    stop = None
    if body.subject:
        stop = following.refresh(caller.warden, caller.tenant, following.PLACING_SECONDS)
    with caller.read() as tx:  # only now, as a delete that begins from here on sees the hold
        deleting = erasures.deleting_stores(tx)
    unbound = [
        name
        for name, store in caller.warden.config.settings.stores_of(caller.tenant).items()
        if not (body.subject or (body.source and store.maps_source))
    ]
    unfollowed = str(cause_of(stop)) if stop else None
    return PlacedHold(
        **dict(hold), unbound_stores=unbound, deleting_stores=deleting, unfollowed=unfollowed
    )


@router.get("")
def list_holds(caller: PrivacyOrResponder, cursor: Paging) -> Page[Hold]:
    """List the holds, released ones included."""
    with caller.read() as tx:
        return service.listing(tx, cursor)


@router.delete("/{hold_id}", status_code=204)
def release_hold(caller: Privacy, hold_id: Name, request: Request) -> None:
    """Release a hold. The erasures that it stopped resume at once."""
    with caller.write() as tx:
        service.release(tx, hold_id)
        resuming.after_release(tx)
    resuming.resume_other_tenants_cases(caller.warden, tx.now)
    request.app.state.work_waits.set()
