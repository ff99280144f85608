"""Rows whose key no longer exists. Nobody can read them, so they must not stay."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import cast

from sqlalchemy import Connection, select, union

from control.captures import erasing as copies
from control.db import in_batches
from control.holds import service as holds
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


def may_be_held(tx: Tx, keys: Connection, key_ids: Collection[int]) -> bool:
    """Whose a lost key was is lost with it, so it may be that of any held subject who has none."""
    if not key_ids:
        return False
    tx = by_ids(tx, keys)
    if not all(map(tx.keys.find, holds.held_owners(tx))) or copies.are_held(tx, key_ids):
        return True
    held = select(revisions.c.id).filter_by(emptied=False).where(holds.covers_revision(tx))
    batches = in_batches(erasing.under(tx, key_ids))
    return any(tx.db.scalar(held.where(revisions.c.id.in_(ids)).limit(1)) for ids in batches)


def delete(tx: Tx, keys: Connection, key_ids: Collection[int]) -> None:
    """A hold keeps what derives from these rows. For the rows themselves, ask `may_be_held`."""
    disposal.empty(tx, erasing.under(tx, key_ids))
    copies.delete_rows(tx, key_ids, even_if_held=True)
    erasing.delete_rows(by_ids(tx, keys), key_ids)


def by_ids(tx: Tx, keys: Connection) -> Tx:
    """Tells the hold check whose key is which, also while the tenant's key is disabled."""
    return replace(tx, keys=_KeyIds(keys, tx.tenant))


class _KeyIds(Keyring):
    def __init__(self, keys: Connection, tenant: str) -> None:
        self._keys_of_tenant = select(data_keys.c.id).filter_by(tenant_id=tenant)
        self._connection = keys

    def find(self, owner: str) -> OwnedKey | None:
        key_id = self._connection.scalar(self._keys_of_tenant.filter_by(owner=owner))
        return None if key_id is None else OwnedKey(key_id, cast(Key, None))
