from fastapi import APIRouter

from control.access.caller import Root
from control.access.signing import service
from control.access.signing.service import Rotation, SigningKey
from control.base.paging import Page

router = APIRouter(prefix="/v1/signing-keys", tags=["Keys"])


@router.get("")
def list_signing_keys(session: Root) -> Page[SigningKey]:
    """List every signing key that the installation has had, oldest first."""
    return service.listing(session.warden.key_store, session.warden.signer)


@router.post("/rotate")
def rotate_signing_key(session: Root, body: Rotation | None = None) -> SigningKey:
    """Sign with a new key, in every process. What earlier keys signed goes on verifying."""
    return service.rotate(session.warden, session.principal.actor, body or Rotation())
