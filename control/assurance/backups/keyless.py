"""Rows whose key no longer exists. Nobody can read them, so they must not stay."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cached_property

from sqlalchemy import Connection, select, union

from control.base.db import in_batches
from control.base.errors import Problem
from control.core.keys.keyring import Keyring
from control.core.keys.models import data_keys
from control.core.revisions.models import revisions
from control.core.transaction import Tx
from control.memory.ledger import disposal, erasing
from control.recovery.store_snapshots import erasing as copies
from control.rules.holds import service as holds
from control.rules.purposes.models import consents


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


def may_be_held(tx: Tx, key_ids: Collection[int]) -> bool:
    """Whose a lost key was is lost with it, so it may be that of a held subject's spelling."""
    if not key_ids:
        return False
    tx = by_ids(tx)
    if holds.has_one_on_a_subject(tx) or copies.are_held(tx, key_ids):
        return True
    held = select(revisions.c.id).filter_by(emptied=False).where(holds.covers_revision(tx))
    batches = in_batches(erasing.under(tx, key_ids))
    return any(tx.db.scalar(held.where(revisions.c.id.in_(ids)).limit(1)) for ids in batches)


def delete(tx: Tx, key_ids: Collection[int]) -> None:
    """A hold keeps what derives from these rows. For the rows themselves, ask `may_be_held`."""
    disposal.empty(tx, erasing.under(tx, key_ids))
    copies.delete_rows(tx, key_ids, even_if_held=True)
    erasing.delete_rows(by_ids(tx), key_ids)


def by_ids(tx: Tx) -> Tx:
    """Lets the hold check go by hashes and ids alone while the tenant's key is disabled."""
    return replace(tx, keys=_MaybeLocked(tx.keys.store, tx.tenant))


class _MaybeLocked(Keyring):
    @cached_property
    def is_locked(self) -> bool:
        try:
            self.store.tenant_keys(self._tenant)
        except Problem:
            return True
        return False
