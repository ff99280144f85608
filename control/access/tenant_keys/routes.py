from fastapi import APIRouter

from control.access.caller import TENANT, Admin, AnyOperator
from control.access.tenant_keys import lifecycle
from control.access.tenant_keys.schemas import KeyChoice, KeyStatus
from control.access.tenant_keys.status import status
from control.base.errors import Problem

router = APIRouter(prefix=f"{TENANT}/key", tags=["Keys"])


@router.get("")
def get_key(caller: AnyOperator) -> KeyStatus:
    """Show where the tenant's key stands, and each KMS key that it had before."""
    with caller.read():
        pass  # the tenant exists
    return status(caller.warden.key_store, caller.tenant)


@router.post("/rotate")
def rotate_key(caller: Admin, body: KeyChoice | None = None) -> KeyStatus:
    """Replace the KMS key and the tenant key. Older key-store backups end with the old pair.

    Only the installation's admin may name a provider or a key.
    """
    choice = body or KeyChoice()
    # memwarden's credentials reach keys that are not this tenant's.
    if choice.provider and caller.principal.tenant is not None:
        raise Problem(403, "role_forbidden", "Naming a key needs the installation's admin token.")
    return lifecycle.rotate(caller.warden, caller.tenant, caller.principal.actor, choice)


@router.post("/disable")
def disable_key(caller: Admin) -> KeyStatus:
    """Stop every write, recall and erasure of the tenant, from the next request on."""
    return lifecycle.disable(caller.warden, caller.tenant, caller.principal.actor)


@router.post("/enable")
def enable_key(caller: Admin) -> KeyStatus:
    """Undo a disable."""
    return lifecycle.enable(caller.warden, caller.tenant, caller.principal.actor)
