"""Rows whose key no longer exists. Nobody can read them, so they must not stay."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import cast

from sqlalchemy import Connection, select, union

from control.captures import erasing as copies
from control.db import in_batches
from control.keys.cipher import Key
from control.keys.keyring import Keyring, OwnedKey
from control.keys.models import data_keys
from control.ledger import disposal, erasing
from control.ledger.models import revisions
from control.purposes.models import consents
from control.transaction import Tx


def find(tx: Tx, keys: Connection) -> set[int]:
    """The ids of the keys that the tenant's rows need, and the key store lacks."""
    sealed = select(revisions).filter_by(tenant_id=tx.tenant, emptied=False)
    used = union(
        sealed.with_only_columns(revisions.c.key_id),
        sealed.with_only_columns(revisions.c.joint_key_id),
        select(consents.c.key_id).filter_by(tenant_id=tx.tenant),
        *copies.keys_in_use(tx),
    )
    return missing(keys, filter(None, tx.db.scalars(used.execution_options(yield_per=5000))))


def missing(keys: Connection, key_ids: Iterable[int]) -> set[int]:
    absent: set[int] = set()
    for ids in in_batches(key_ids):
        absent |= set(ids) - set(
            keys.scalars(select(data_keys.c.id).where(data_keys.c.id.in_(ids)))
        )
    return absent


def delete(tx: Tx, keys: Connection, key_ids: Collection[int]) -> None:
    """A hold keeps what derives from these rows. The rows themselves are beyond keeping."""
    disposal.empty(tx, erasing.under(tx, key_ids))
    erasing.delete_rows(replace(tx, keys=_KeyIds(keys, tx.tenant)), key_ids)
    copies.delete_rows(tx, key_ids, even_if_held=True)


class _KeyIds(Keyring):
    """Tells the hold check whose key is which, also while the tenant's key is disabled."""

    def __init__(self, keys: Connection, tenant: str) -> None:
        self._keys_of_tenant = select(data_keys.c.id).filter_by(tenant_id=tenant)
        self._connection = keys

    def find(self, owner: str) -> OwnedKey | None:
        key_id = self._connection.scalar(self._keys_of_tenant.filter_by(owner=owner))
        return None if key_id is None else OwnedKey(key_id, cast(Key, None))
