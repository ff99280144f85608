from fastapi import APIRouter

from control.access.caller import Paging, Root
from control.base.paging import Page
from control.rules.tenants import service
from control.rules.tenants.service import NewTenant, Tenant

router = APIRouter(prefix="/v1/tenants", tags=["Tenants"])


@router.post("", status_code=201)
def create_tenant(caller: Root, body: NewTenant) -> Tenant:
    """Create a tenant with its audit log and its key, by default a new one at the default KMS."""
    return service.create(caller.warden, caller.principal.actor, body.id, body.key)


@router.get("")
def list_tenants(caller: Root, cursor: Paging) -> Page[Tenant]:
    """List every tenant."""
    return service.listing(caller.warden.data, cursor)
