from fastapi import APIRouter

from control.access.caller import TENANT, Admin, AdminOrAuditor, Paging, ResponderOrAuditor, Staff
from control.access.identity import revocations
from control.access.identity.schemas import IdentityLookup, Me, Named, NewRevocation, Revocation
from control.base.inputs import Name
from control.base.paging import Page

router = APIRouter(prefix=TENANT, tags=["Identities"])
own_router = APIRouter(tags=["Identities"])


@own_router.get("/v1/me")
async def identify_caller(caller: Staff) -> Me:
    """Say whom the credential stands for."""
    who = caller.principal
    return Me(name=who.actor.name, role=who.role, tenant=who.tenant)


@router.post("/revocations", status_code=201)
def revoke_identity(caller: Admin, body: NewRevocation) -> Revocation:
    """Refuse an OIDC or proxy identity, or one JWT, from the next request on."""
    with caller.write() as tx:
        return revocations.revoke(tx, caller.warden.config.settings, body)


@router.get("/revocations")
def list_revocations(caller: AdminOrAuditor, cursor: Paging) -> Page[Revocation]:
    """List the revocations, lifted ones included."""
    with caller.read() as tx:
        return revocations.listing(tx, cursor)


@router.delete("/revocations/{revocation_id}", status_code=204)
def lift_revocation(caller: Admin, revocation_id: Name) -> None:
    """Lift a revocation. JWTs from before it work again, unless they have expired."""
    with caller.write() as tx:
        revocations.lift(tx, revocation_id)


@router.post("/identities/lookup")
def look_up_identity(caller: ResponderOrAuditor, body: IdentityLookup) -> Named:
    """Give the name under which an OIDC or proxy identity is recorded. The look-up is audited."""
    with caller.write() as tx:
        return revocations.look_up(tx, caller.warden.config.settings, body)
