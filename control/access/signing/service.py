from datetime import datetime
from typing import Literal

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from pydantic import BaseModel, Field
from sqlalchemy import insert, select, update

from audit.keys import to_pem
from control.base.errors import Problem, not_found
from control.base.inputs import Input, Name
from control.base.paging import Page
from control.core.keys import signing
from control.core.keys.models import signing_keys
from control.core.keys.store import KeyStore
from control.core.transaction import Actor
from control.core.warden import Warden


class Rotation(Input):
    revoke: list[Name] = Field(
        [], max_length=100, description="Keys that have leaked. What they signed stops verifying."
    )


class SigningKey(BaseModel):
    id: str
    state: Literal["current", "retired", "revoked"]
    provider: str
    kms_key_id: str
    created_at: datetime
    pem: str


def listing(key_store: KeyStore, signer: signing.Signer) -> Page[SigningKey]:
    with key_store.database.read() as connection:
        rows = connection.execute(select(signing_keys).order_by(signing_keys.c.id)).all()
    items = []
    for row in rows:
        public = Ed25519PublicKey.from_public_bytes(row.public)
        earlier: Literal["retired", "revoked"]
        earlier = "retired" if public in signer.trusted else "revoked"
        items.append(
            SigningKey(
                **row._mapping,
                state="current" if row.id == signer.id else earlier,
                provider=row.kms_provider,
                pem=to_pem(public),
            )
        )
    return Page(items=items, next=None)


def rotate(warden: Warden, actor: Actor, request: Rotation) -> SigningKey:
    """The old KMS key stays: it alone vouches for older backups of a key store that is lost."""
    old = warden.signer
    known = {key.id: key.pem for key in listing(warden.key_store, old).items}
    if not known.keys() >= set(request.revoke):
        raise not_found("signing key")
    revoked = {known[key_id] for key_id in request.revoke}
    kept = [key for key in old.trusted if to_pem(key) not in revoked]
    new, row = signing.mint(warden.key_store, kept)
    facts = {"id": new.id, "previous": old.id, "revoked": request.revoke}
    # The key store is another database, so the change is announced in the logs first.
    with warden.data.write() as data:
        warden.record_everywhere(data, actor, "signing_key.rotation_ordered", **facts)
    with warden.data.write() as data:
        warden.record_everywhere(data, actor, "signing_key.rotated", **facts)
        with warden.key_store.database.write() as keys:
            in_use = update(signing_keys).where(signing_keys.c.wrapped != b"")
            if old.id not in keys.scalars(in_use.values(wrapped=b"").returning(signing_keys.c.id)):
                raise Problem(409, "key_changed", "Another request rotated the key meanwhile.")
            keys.execute(insert(signing_keys).values(row))
    return next(key for key in listing(warden.key_store, warden.signer).items if key.id == new.id)
