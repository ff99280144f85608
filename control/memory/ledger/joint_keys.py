"""A revision that derives from another owner's is sealed under a joint key, which ends with any of
the owners. Under its own owner's key it would stay readable in backups after the other's erasure.

Revisions with the same owner, whose parents are under the same keys, share one. The key store knows
which keys it joins, so it is found even when the data no longer has the revisions.
"""

import hashlib
from collections.abc import Collection

from sqlalchemy import bindparam, select

from control.base.db import in_batches
from control.core.keys.keyring import OwnedKey
from control.core.keys.models import data_keys, key_links
from control.core.revisions.content import Keyed, sealing_key_id
from control.core.revisions.models import revisions
from control.core.transaction import Tx

_step = select(key_links.c.key_id)
_tree = _step.where(key_links.c.parent_id.in_(bindparam("ids"))).cte(recursive=True)
_tree = _tree.union(_step.join(_tree, key_links.c.parent_id == _tree.c.key_id))
_JOINED = select(*data_keys.c["id", "owner"]).where(data_keys.c.id.in_(select(_tree.c.key_id)))


def for_revision(tx: Tx, owner: OwnedKey, parents: Collection[Keyed]) -> OwnedKey | None:
    """None if all that it derives from is its owner's."""
    others = set(map(sealing_key_id, parents)) - {owner.id}
    if not others:
        return None
    if len(others) == 1 and all(parent.key_id == owner.id for parent in parents):
        [inherited] = others
        return OwnedKey(inherited, tx.keys.by_id(inherited))
    joined = [owner.id, *sorted(others)]
    name = hashlib.sha256(" ".join(map(str, joined)).encode()).hexdigest()
    return tx.keys.find_or_create(f"joint:{name}", joins=joined)


def spent(tx: Tx, key_ids: Collection[int]) -> dict[int, str]:
    """The names, by id, of the keys that join any of these and seal nothing any more."""
    with tx.keys.store.database.read() as keys:
        batches = (keys.execute(_JOINED, {"ids": ids}) for ids in in_batches(key_ids))
        joined = {key.id: key.owner for batch in batches for key in batch}
    in_use = select(revisions.c.joint_key_id).filter_by(emptied=False).distinct()
    for ids in in_batches(list(joined)):
        for key_id in tx.db.scalars(in_use.where(revisions.c.joint_key_id.in_(ids))):
            del joined[key_id]
    return joined


def destroy_spent(tx: Tx, key_ids: Collection[int]) -> set[int]:
    """Once the rows of these keys' owners are deleted. What a hold has kept keeps its key."""
    doomed = spent(tx, key_ids)
    for key_id, name in doomed.items():
        tx.keys.shred(name, key_id)
    if doomed:
        tx.record("ledger.joint_keys_destroyed", keys=len(doomed))
    return set(doomed)
