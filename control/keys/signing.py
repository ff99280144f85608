"""The installation's Ed25519 key, which signs receipts and audit checkpoints."""

from datetime import UTC, datetime

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from sqlalchemy import insert, select

from control.ids import new_id
from control.keys.models import signing_keys
from control.keys.store import KeyStore


def current_key(store: KeyStore) -> Ed25519PrivateKey | None:
    with store.database.read() as connection:
        row = connection.execute(select(signing_keys).order_by(signing_keys.c.id.desc())).first()
    if row is None:
        return None
    kms = store.kms.named(row.kms_provider)
    secret = kms.unwrap(row.kms_key_id, row.wrapped, ("signing key", row.id))
    return Ed25519PrivateKey.from_private_bytes(secret)


def create_key(store: KeyStore) -> Ed25519PrivateKey:
    kms = store.kms.named(store.kms.settings.default)
    key, key_id, kms_key_id = Ed25519PrivateKey.generate(), new_id("sig"), kms.create_key()
    wrapped = kms.wrap(kms_key_id, key.private_bytes_raw(), ("signing key", key_id))
    with store.database.write() as connection:
        connection.execute(
            insert(signing_keys).values(
                id=key_id,
                kms_provider=kms.name,
                kms_key_id=kms_key_id,
                wrapped=wrapped,
                public=key.public_key().public_bytes_raw(),
                created_at=datetime.now(UTC),
            )
        )
    return key


def public_pem(key: Ed25519PrivateKey) -> str:
    return key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()
