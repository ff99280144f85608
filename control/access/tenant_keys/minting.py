"""Makes a KMS key and a tenant key. No lock is held meanwhile, since a KMS may be slow."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from sqlalchemy import select

from control.access.tenant_keys.schemas import KeyChoice
from control.base import clock
from control.base.errors import Problem, invalid
from control.core.keys.cipher import Key, key_unavailable
from control.core.keys.models import retired_keys, signing_keys, tenant_keys
from control.core.keys.store import KeyStore


@contextmanager
def first_pair(store: KeyStore, tenant: str, choice: KeyChoice) -> Iterator[dict[str, Any] | None]:
    """None if the tenant has keys. An interrupted attempt left them, or data that will return."""
    with store.database.read() as connection:
        left = connection.execute(select(tenant_keys).filter_by(tenant_id=tenant)).first()
    if left is None:
        with new_pair(store, tenant, choice, Key.generate()) as (_, values):
            yield values
    elif choice.provider:
        detail = "The key store has a key for that id. Create the tenant with it, and then rotate."
        raise Problem(409, "key_exists", detail)
    else:
        yield None


@contextmanager
def new_pair(
    store: KeyStore, tenant: str, choice: KeyChoice, index_key: Key
) -> Iterator[tuple[Key, dict[str, Any]]]:
    """Yields the tenant key and its row's values. A KMS key made in vain is destroyed again."""
    if choice.provider and choice.provider not in store.kms:
        raise invalid("provider: the config declares no such KMS")
    kms = store.kms.named(choice.provider or store.kms.settings.default)
    key_id = kms.adopt(choice.key_id) if choice.key_id else kms.create_key()
    if choice.key_id and _is_known(store, key_id):
        raise Problem(409, "key_in_use", "This installation uses that key, or has used it.")
    try:
        key, context = Key.generate(), ("tenant key", tenant)
        wrapped = kms.wrap(key_id, key.secret, context)
        # Leave to encrypt is not leave to decrypt, and all that the tenant has will hang on this.
        if kms.unwrap(key_id, wrapped, context) != key.secret:
            raise key_unavailable()
        values = {
            "kms_provider": kms.name,
            "kms_key_id": key_id,
            "wrapped": wrapped,
            "wrapped_index_key": key.seal(index_key.secret, ("index key", tenant)),
            "created_at": clock.now(),
            "origin": "brought" if choice.key_id else "chosen" if choice.provider else "default",
        }
        yield key, values
    except Problem:  # after any other error, a commit that names the key may yet go through
        if not choice.key_id and not _is_known(store, key_id):
            with suppress(Problem):
                kms.destroy(key_id)
        raise


def _is_known(store: KeyStore, key_id: str) -> bool:
    """Whatever the provider, since two names in the config may stand for one KMS."""
    with store.database.read() as connection:
        return any(
            connection.scalar(select(table.c.kms_key_id).filter_by(kms_key_id=key_id))
            for table in (tenant_keys, retired_keys, signing_keys)
        )
