"""Finds and deletes the rows of some keys' owners, and all that derives from them."""

from collections import defaultdict
from collections.abc import Collection
from functools import partial

from sqlalchemy import delete, func, select

from control.base.db import in_batches
from control.base.parts import in_parts
from control.core.holder import Part
from control.core.revisions.models import revisions
from control.core.transaction import Tx
from control.memory.ledger import disposal, history
from control.memory.ledger.descent import with_ancestors, with_descendants
from control.rules.holds import service as holds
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


def parts(tx: Tx, key_ids: Collection[int]) -> list[Part]:
    """The newest first. A revision is newer than its parents, so none outlives the lineage that
    hides it and leads to it. The last part is left to `delete_rows`."""
    cost = 40 + 2 * revisions.c.term_count + func.length(revisions.c.sealed) // 400
    free = select(*revisions.c["position", "id"], cost).where(~holds.covers_revision(tx))
    batches = in_batches(with_descendants(tx, under(tx, key_ids)))
    rows = [row for ids in batches for row in tx.db.execute(free.where(revisions.c.id.in_(ids)))]
    rows.sort(key=lambda row: row[0], reverse=True)
    return [
        partial(_delete_part, key_ids=key_ids, positions={row[1]: row[0] for row in part})
        for part in list(in_parts(rows, lambda row: int(row[2])))[:-1]
    ]


def _delete_part(tx: Tx, key_ids: Collection[int], positions: dict[int, int]) -> None:
    ids = with_descendants(tx, history.still_at(tx, positions))
    _delete(tx, disposal.with_holds(tx, ids), key_ids, 0)


def delete_rows(tx: Tx, key_ids: Collection[int]) -> None:
    consents_deleted = sum(
        tx.db.execute(delete(consents).where(consents.c.key_id.in_(ids))).rowcount
        for ids in in_batches(key_ids)
    )
    _delete(tx, _own_and_derived(tx, key_ids), key_ids, consents_deleted)


def _delete(
    tx: Tx, rows: list[disposal.Disposable], key_ids: Collection[int], consents_deleted: int
) -> None:
    held = {row.id for row in rows if row.held and not row.emptied}
    doomed = {row.id: row.key_id in key_ids for row in rows if row.id not in held}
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
