from fastapi import APIRouter

from control.access.caller import TENANT, Paging, Privacy, PrivacyOrAuditor
from control.base.inputs import Name
from control.base.paging import Page
from control.rules.external_locations import service
from control.rules.external_locations.service import Location, NewPlace

router = APIRouter(prefix=f"{TENANT}/register", tags=["Erasure"])


@router.put("/{name}")
def register_place(caller: Privacy, name: Name, body: NewPlace) -> Location:
    """Enter an outside backup or a manual step, which every later erasure then accounts for."""
    with caller.write() as tx:
        return service.save(tx, name, body)


@router.get("")
def list_register(caller: PrivacyOrAuditor, cursor: Paging) -> Page[Location]:
    """List the outside backups and manual steps."""
    with caller.read() as tx:
        return service.listing(tx, cursor)


@router.delete("/{name}", status_code=204)
def unregister_place(caller: Privacy, name: Name) -> None:
    """Take an entry out of the register. Erasures that have it keep it."""
    with caller.write() as tx:
        service.remove(tx, name)
