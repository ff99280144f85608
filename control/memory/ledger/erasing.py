"""Finds and deletes the rows of some keys' owners, and all that derives from them."""

from collections import defaultdict
from collections.abc import Collection

from sqlalchemy import delete, select

from control.base.db import in_batches
from control.core.revisions.models import revisions
from control.core.transaction import Tx
from control.memory.ledger import disposal, history
from control.memory.ledger.descent import with_ancestors, with_descendants
from control.rules.purposes.models import consents
from stores.contract import LEGAL_HOLD, Record


def records(tx: Tx, key_ids: Collection[int]) -> list[Record]:
    """The owners' memories, as `id`, and others' revisions derived from them, as `id@number`."""
    held = defaultdict(list)
    for row in _own_and_derived(tx, key_ids):
        if not row.emptied:
            name = row.memory_id if row.key_id in key_ids else f"{row.memory_id}@{row.number}"
            held[name].append(row.held)
    return [Record(name, lock=LEGAL_HOLD if all(each) else None) for name, each in held.items()]


def still_there(tx: Tx, saved_ids: Collection[str]) -> set[str]:
    present = set()
    query = select(*revisions.c["memory_id", "number"]).filter_by(emptied=False)
    for batch in in_batches({saved.partition("@")[0] for saved in saved_ids}):
        for memory, number in tx.db.execute(query.where(revisions.c.memory_id.in_(batch))):
            present |= {memory, f"{memory}@{number}"}
    return present & set(saved_ids)


def delete_rows(tx: Tx, key_ids: Collection[int]) -> None:
    rows = _own_and_derived(tx, key_ids)
    held = {row.id for row in rows if row.held and not row.emptied}
    doomed = {row.id: row.key_id in key_ids for row in rows if row.id not in held}
    consents_deleted = sum(
        tx.db.execute(delete(consents).where(consents.c.key_id.in_(ids))).rowcount
        for ids in in_batches(key_ids)
    )
    if not doomed and not consents_deleted:
        return
    own = sum(doomed.values())
    derived = len(doomed) - own
    position = tx.record("ledger.erased", revisions=own, derived=derived, consents=consents_deleted)
    # Someone else's memory falls back on its last revision that does not derive from these.
    history.apply(tx, history.plan(tx, dict.fromkeys(doomed, False)), position)
    # A held revision's ancestors stay as empty rows. They keep it hidden, and a later erasure
    # finds it through them.
    links = with_ancestors(tx, held) & doomed.keys()
    disposal.empty(tx, links)
    history.change(tx, links, ends_at=tx.now, end_cause="erased")
    gone = doomed.keys() - links
    for ids in in_batches(gone):
        disposal.unindex(tx, ids)
    disposal.drop(tx, gone)
    if derived or held:  # a key that opens some of the deleted bytes lives on
        disposal.request_scrub(tx)


def under(tx: Tx, key_ids: Collection[int]) -> set[int]:
    """The ids of the revisions that have one of these as their owner's key or their joint key."""
    return {
        each
        for ids in in_batches(key_ids)
        for column in revisions.c["key_id", "joint_key_id"]
        for each in tx.db.scalars(select(revisions.c.id).where(column.in_(ids)))
    }


def _own_and_derived(tx: Tx, key_ids: Collection[int]) -> list[disposal.Disposable]:
    return disposal.with_holds(tx, with_descendants(tx, under(tx, key_ids)))
