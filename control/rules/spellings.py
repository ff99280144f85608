"""Finds the keys of all the spellings of a subject.

A key that was made before keys kept names learns its owner's from something that it seals, the
first time that the tenant's keys are searched. If it seals nothing that names anyone, as with a
consent, it learns it when it is next written under.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from sqlalchemy import func, select, update

from control.base.errors import Problem
from control.core.copies import opening
from control.core.keys.guessing import usual_spellings
from control.core.keys.keyring import Keyring
from control.core.keys.models import UNREAD, data_keys
from control.core.revisions import content
from control.core.revisions.models import revisions
from control.core.transaction import Tx
from stores.identifiers import canonical

KEYS_AT_ONCE = 500


def spelt_alike(tx: Tx, names: Iterable[str]) -> list[str]:
    """The given names, then their canonical forms, then each other spelling that has a key."""
    given = list(names)
    usual = dict.fromkeys(map(canonical, given))
    known = tx.keys.names(key_ids(tx, set(map(tx.keys.value_hash, given)))).values()
    guessed = (each for name in usual for each in usual_spellings(name))
    others = {each for each in (*known, *guessed) if canonical(each) in usual}
    owners = {each: tx.keys.subject_owner(each) for each in sorted(others)}
    tx.keys.look_up(owners.values())
    keyed = (each for each, owner in owners.items() if tx.keys.find(owner))
    return list(dict.fromkeys([*given, *usual, *keyed]))


def key_ids(tx: Tx, value_hashes: Collection[str]) -> set[int]:
    """Of the keys of these values, under any spelling and any type."""
    name_older_keys(tx)
    return tx.keys.ids_by_value(value_hashes)


def name_older_keys(tx: Tx) -> None:
    """Each batch commits in the key store, whatever becomes of `tx`, which may be a read."""
    if tx.keys.is_locked:
        return
    database = tx.keys.store.database
    unread = {"tenant_id": tx.tenant, "value_hash": UNREAD}
    while True:
        with database.read() as keys:
            ids = list(keys.scalars(select(data_keys.c.id).filter_by(**unread).limit(KEYS_AT_ONCE)))
        if not ids:
            return
        batch = replace(tx, keys=Keyring(tx.keys.store, tx.tenant))
        owners = {tx.keys.subject_owner(name): name for name in _owners(batch, ids)}
        batch.keys.look_up(owners)
        for owner, name in owners.items():
            if batch.keys.find(owner):
                batch.keys.subject_key(name)
        batch.keys.flush()
        with database.write() as keys:
            rest = update(data_keys).filter_by(**unread).where(data_keys.c.id.in_(ids))
            keys.execute(rest.values(value_hash=None))


def read_again(tx: Tx) -> None:
    """A restore may have brought back what names a key."""
    nameless = update(data_keys).filter_by(tenant_id=tx.tenant, value_hash=None)
    of_subjects = data_keys.c.owner.startswith(tx.keys.hashed_subject_owner(""))
    with tx.keys.store.database.write() as keys:
        keys.execute(nameless.where(of_subjects).values(value_hash=UNREAD))


def _owners(tx: Tx, ids: list[int]) -> Iterator[str]:
    """A damaged row is passed over, or it would stop all of the tenant's erasures."""
    unnamed = set(tx.keys.by_ids(ids))
    samples = select(func.min(revisions.c.id)).where(revisions.c.key_id.in_(ids))
    samples = samples.where(~revisions.c.emptied).group_by(*revisions.c["key_id", "joint_key_id"])
    rows = tx.db.execute(select(revisions).where(revisions.c.id.in_(samples))).all()
    for row, _ in content.with_keys(rows, tx.keys):
        with suppress(Problem):
            if row.key_id in unnamed and (subject := content.unseal(row, tx.keys).subject):
                unnamed.remove(row.key_id)
                yield subject
    for key_id in unnamed:
        with suppress(Problem):
            if subject := opening.subject_of(tx, key_id):
                yield subject
