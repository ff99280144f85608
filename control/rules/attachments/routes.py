from fastapi import APIRouter

from control.access.caller import TENANT, Admin, AnyOperator, Paging
from control.base.inputs import Name
from control.base.paging import Page
from control.rules.attachments import service
from control.rules.attachments.service import Attachment

router = APIRouter(prefix=f"{TENANT}/stores", tags=["Attached stores"])


@router.get("")
def list_stores(caller: AnyOperator, cursor: Paging) -> Page[Attachment]:
    """List the stores that the tenant has, or has had."""
    with caller.read() as tx:
        return service.listing(tx, caller.warden.config.settings, cursor)


@router.post("/{store}/detach")
def detach_store(caller: Admin, store: Name) -> Attachment:
    """Declare that a store which has left the config is gone for good. Nothing in it is deleted.

    New erasures and audits leave it out. An erasure that already has it calls it `attested`.
    """
    with caller.write() as tx:
        return service.detach(tx, caller.warden.config.settings, store)
