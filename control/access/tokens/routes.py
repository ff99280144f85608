from fastapi import APIRouter

from control.access.caller import TENANT, Admin, AdminOrAuditor, Paging
from control.access.tokens import service
from control.access.tokens.schemas import Token
from control.base.inputs import Name
from control.base.paging import Page

router = APIRouter(prefix=f"{TENANT}/tokens", tags=["Tokens"])


@router.get("")
def list_tokens(caller: AdminOrAuditor, cursor: Paging) -> Page[Token]:
    """List the tenant's tokens, revoked ones included, without their secrets."""
    with caller.read() as tx:
        return service.listing(tx, cursor)


@router.delete("/{token_id}", status_code=204)
def revoke_token(caller: Admin, token_id: Name) -> None:
    """Revoke a token, from the next request on."""
    with caller.write() as tx:
        service.revoke(tx, token_id)
