"""Destroying a tenant's key."""

from fastapi import APIRouter

from control.access.caller import TENANT, Admin
from control.access.tenant_keys.schemas import Destruction, KeyStatus
from control.base.errors import invalid
from control.erasures.governed import tenant_key
from control.rules.approvals import approvals

router = APIRouter(prefix=f"{TENANT}/key", tags=["Keys"])


@router.post("/destroy")
def destroy_key(caller: Admin, body: Destruction) -> KeyStatus:
    """Make the tenant's governed memory unreadable for good. Refused under a legal hold."""
    if body.confirm != caller.tenant:
        raise invalid("confirm: must repeat the tenant's id")
    approvals.require(caller, "key_destruction")
    return tenant_key.destroy(caller.warden, caller.tenant, caller.principal.actor)
