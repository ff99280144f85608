"""Rows whose key no longer exists. Nobody can read them, so they must not stay."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cached_property

from sqlalchemy import Connection, select, union

from control.base.db import in_batches
from control.base.errors import Problem
from control.core.keys.keyring import Keyring
from control.core.keys.models import data_keys
from control.core.transaction import Tx
from control.privacy.personal_data import HOLDERS
from control.rules.holds import service as holds


def find(tx: Tx, keys: Connection) -> set[int]:
    """The ids of the keys that the tenant's rows need, and the key store lacks."""
    needed = (query for holder in HOLDERS for query in holder.needed_keys())
    used = union(*(each.filter_by(tenant_id=tx.tenant) for each in needed))
    return missing(keys, filter(None, tx.db.scalars(used.execution_options(yield_per=5000))))


def missing(keys: Connection, key_ids: Iterable[int]) -> set[int]:
    absent: set[int] = set()
    for ids in in_batches(key_ids):
        absent |= set(ids) - set(
            keys.scalars(select(data_keys.c.id).where(data_keys.c.id.in_(ids)))
        )
    return absent


def may_be_held(tx: Tx, key_ids: Collection[int]) -> bool:
    """Nothing says whose a lost key was, so any hold on a subject may cover it."""
    if not key_ids:
        return False
    tx = by_ids(tx)
    return holds.has_one_on_a_subject(tx) or any(each.has_held(tx, key_ids) for each in HOLDERS)


def delete(tx: Tx, key_ids: Collection[int]) -> None:
    """A hold keeps what derives from these rows. For the rows themselves, ask `may_be_held`."""
    for holder in HOLDERS:
        holder.delete_keyless(by_ids(tx), key_ids)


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
