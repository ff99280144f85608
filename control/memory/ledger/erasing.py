"""Finds and deletes the rows of some keys' owners, and all that derives from them."""

from collections import defaultdict
from collections.abc import Collection
from functools import partial

from sqlalchemy import delete, func, select

from control.base.db import in_batches
from control.base.parts import in_parts
from control.base.prepared import Prepared, one_of
from control.core.holder import Part
from control.core.revisions.models import revisions
from control.core.transaction import Tx
from control.memory.ledger import disposal, history
from control.memory.ledger.descent import with_ancestors, with_descendants
from control.rules.purposes.models import consents
from stores.contract import LEGAL_HOLD, Record

_THESE = one_of(revisions.c.id, "ids")
_OF_MEMORIES = select(revisions.c.memory_id).where(one_of(revisions.c.memory_id, "ids"))
_CHAINS = Prepared(_OF_MEMORIES.add_columns(revisions.c.id))
_WITH_CONTENT = Prepared(_OF_MEMORIES.add_columns(revisions.c.number).filter_by(emptied=False))


def records(tx: Tx, key_ids: Collection[int]) -> list[Record]:
    """The owners' memories, as `id`, and others' revisions derived from them, as `id@number`."""
    held = defaultdict(list)
    named = revisions.c.memory_id, revisions.c.number, revisions.c.key_id
    query = select(*named, disposal.is_held(tx)).filter_by(emptied=False).where(_THESE)
    for ids in in_batches(with_descendants(tx, under(tx, key_ids))):
        for memory, number, key_id, is_held in tx.db.execute(query, {"ids": ids}).all():
            held[memory if key_id in key_ids else f"{memory}@{number}"].append(is_held)
    return [Record(name, lock=LEGAL_HOLD if all(each) else None) for name, each in held.items()]


def still_there(tx: Tx, saved_ids: Collection[str]) -> set[str]:
    present = set()
    for batch in in_batches({saved.partition("@")[0] for saved in saved_ids}):
        for memory, number in _WITH_CONTENT.tuples(tx.db, {"ids": batch}):
            present |= {memory, f"{memory}@{number}"}
    return present & set(saved_ids)


def parts(tx: Tx, key_ids: Collection[int]) -> list[Part]:
    """The newest first. A revision is newer than its parents, so none outlives the lineage that
    hides it and leads to it. The last part is left to `delete_rows`."""
    cost = 15 + revisions.c.term_count + func.length(revisions.c.sealed) // 400
    free = select(*revisions.c["position", "id"], cost).where(~disposal.is_held(tx))
    free = free.where(_THESE)
    batches = in_batches(with_descendants(tx, under(tx, key_ids)))
    rows = [row for ids in batches for row in tx.db.execute(free, {"ids": ids}).all()]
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
    rows = disposal.with_holds(tx, with_descendants(tx, under(tx, key_ids)))
    _delete(tx, rows, key_ids, consents_deleted)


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
    # A held revision's ancestors stay as empty rows. They keep it hidden, and a later erasure
    # finds it through them.
    links = with_ancestors(tx, held) & doomed.keys()
    gone = doomed.keys() - links
    # Someone else's memory falls back on its last revision that does not derive from these.
    lasting = _with_other_revisions(tx, {row.memory_id for row in rows}, gone)
    undone = {row.id: False for row in rows if row.id in doomed and row.memory_id in lasting}
    history.apply(tx, history.plan(tx, undone), position)
    ended = (row for row in rows if row.standing and row.memory_id not in lasting)
    history.note(tx, ended, position, standing=False)
    disposal.empty(tx, links)
    history.change(tx, links, ends_at=tx.now, end_cause="erased")
    for ids in in_batches(gone):
        disposal.unindex(tx, ids)
    disposal.drop(tx, gone)
    if derived or held:  # a key that opens some of the deleted bytes lives on
        disposal.request_scrub(tx)


def _with_other_revisions(tx: Tx, memory_ids: set[str], revision_ids: set[int]) -> set[str]:
    rows = (row for ids in in_batches(memory_ids) for row in _CHAINS.tuples(tx.db, {"ids": ids}))
    return {memory_id for memory_id, each in rows if each not in revision_ids}


def under(tx: Tx, key_ids: Collection[int]) -> set[int]:
    """The ids of the revisions that have one of these as their owner's key or their joint key."""
    return {
        each
        for ids in in_batches(key_ids)
        for column in revisions.c["key_id", "joint_key_id"]
        for each in tx.db.scalars(select(revisions.c.id).where(column.in_(ids))).all()
    }
