"""The installation's Ed25519 key, which signs receipts, checkpoints, evidence packs and backups.

Its row names the earlier keys that are still trusted. The KMS binds that list to the private key,
so someone who can only write to the key store cannot add a key of their own to it.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from sqlalchemy import insert, select

from control.base import clock, outside
from control.base.ids import new_id
from control.core.keys.cipher import Context, key_unavailable
from control.core.keys.models import signing_keys
from control.core.keys.store import KeyStore

_KEY_SIZE = 32
# A rotation empties `wrapped`, as a key that is out of use only has to verify.
_IN_USE = select(signing_keys).where(signing_keys.c.wrapped != b"")


@dataclass(frozen=True)
class Signer:
    id: str
    key: Ed25519PrivateKey
    trusted: list[Ed25519PublicKey]  # its own first, then the earlier ones from the newest


def current(store: KeyStore, known: Signer | None = None) -> Signer | None:
    """The KMS is asked only if the key is no longer the one that is known."""
    outside.expect_no_lock("kms")
    with store.database.read() as connection:
        row = connection.execute(_IN_USE.order_by(signing_keys.c.id.desc())).first()
    if row is None:
        return None
    if known and known.id == row.id:
        return known
    kms = store.kms.named(row.kms_provider)
    listed = row.earlier or b""
    secret = kms.unwrap(row.kms_key_id, row.wrapped, _context(row.id, listed))
    key = Ed25519PrivateKey.from_private_bytes(secret)
    earlier = (listed[at : at + _KEY_SIZE] for at in range(0, len(listed), _KEY_SIZE))
    return Signer(
        row.id, key, [key.public_key(), *map(Ed25519PublicKey.from_public_bytes, earlier)]
    )


def create_first(store: KeyStore) -> Signer:
    signer, row = mint(store, [])
    with store.database.write() as connection:
        connection.execute(insert(signing_keys).values(row))
    return signer


def mint(store: KeyStore, trusted: Sequence[Ed25519PublicKey]) -> tuple[Signer, dict[str, Any]]:
    """A new key under a new key of the default KMS, and its row."""
    kms = store.kms.named(store.kms.settings.default)
    key, key_id, kms_key_id = Ed25519PrivateKey.generate(), new_id("sig"), kms.create_key()
    earlier = b"".join(each.public_bytes_raw() for each in trusted)
    context = _context(key_id, earlier)
    wrapped = kms.wrap(kms_key_id, key.private_bytes_raw(), context)
    # Leave to encrypt is not leave to decrypt, and memwarden cannot start without this key.
    if kms.unwrap(kms_key_id, wrapped, context) != key.private_bytes_raw():
        raise key_unavailable()
    return Signer(key_id, key, [key.public_key(), *trusted]), {
        "id": key_id,
        "kms_provider": kms.name,
        "kms_key_id": kms_key_id,
        "wrapped": wrapped,
        "public": key.public_key().public_bytes_raw(),
        "earlier": earlier,
        "created_at": clock.now(),
    }


def _context(key_id: str, earlier: bytes) -> Context:
    return ("signing key", key_id, *([hashlib.sha256(earlier).hexdigest()] if earlier else []))
