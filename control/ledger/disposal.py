"""Destroys the content of revisions whose time is up.

The row outlives its content for as long as something needs it: deleting a head would bring back the
value that it replaced, and deleting a parent would cut its children off from a later kill switch.
"""

from collections import Counter
from collections.abc import Collection
from typing import Any

from sqlalchemy import Row, delete, exists, insert, or_, select

from control.db import in_batches
from control.ids import new_id
from control.ledger import history
from control.ledger.descent import with_descendants
from control.ledger.models import lineage, memories, pending_scrubs, revisions, terms, vectors
from control.ledger.visibility import has_ended
from control.transaction import Tx


def dispose_of_ended(tx: Tx, revision_ids: Collection[int]) -> Counter[str]:
    """Empty revisions that have ended, and all that derives from them. Counts them by cause."""
    rows = _rows(tx, with_descendants(tx, revision_ids))
    derived = [row for row in rows if not (row.ends_at and row.ends_at <= tx.now)]
    history.change(tx, (row.id for row in derived), ends_at=tx.now, end_cause="derived")
    rows, by_descent = [row for row in rows if not row.emptied], {row.id for row in derived}
    causes = Counter("derived" if row.id in by_descent else row.end_cause for row in rows)
    position = _empty(tx, rows, causes)
    history.note(tx, (row for row in rows if row.standing), position, standing=False)
    return causes


def dispose_of_superseded(tx: Tx, revision_ids: Collection[int]) -> Counter[str]:
    """What derives from these stays in use."""
    causes = Counter(superseded=len(revision_ids))
    _empty(tx, _rows(tx, revision_ids), causes)
    return causes


def unindex(tx: Tx, revision_ids: list[int]) -> None:
    owners = select(revisions.c.key_id).where(revisions.c.id.in_(revision_ids))
    postings = delete(terms).where(terms.c.key_id.in_(owners))
    tx.db.execute(postings.where(terms.c.revision_id.in_(revision_ids)))
    tx.db.execute(delete(vectors).where(vectors.c.revision_id.in_(revision_ids)))


def _rows(tx: Tx, revision_ids: Collection[int]) -> list[Row[Any]]:
    query = select(*history.COLUMNS, revisions.c.end_cause)
    batches = (query.where(revisions.c.id.in_(ids)) for ids in in_batches(revision_ids))
    return [row for batch in batches for row in tx.db.execute(batch)]


def _empty(tx: Tx, rows: list[Row[Any]], causes: Counter[str]) -> int:
    named = sorted(f"{row.memory_id}@{row.number}" for row in rows)
    position = tx.record("memory.swept", revisions=named, causes=causes)
    for ids in in_batches(row.id for row in rows):
        # An erasure of whom these derive from will not find them, and must still scrub their bytes.
        if tx.db.execute(select(lineage).where(lineage.c.revision_id.in_(ids)).limit(1)).first():
            tx.db.execute(insert(pending_scrubs).values(id=new_id("scr")))
        unindex(tx, ids)
        history.change(tx, ids, emptied=True, sealed=b"", fingerprint=b"", content_hash=None)
    for memory_ids in in_batches({row.memory_id for row in rows}):
        _drop_unneeded(tx, memory_ids)
    return position


def _drop_unneeded(tx: Tx, memory_ids: list[str]) -> None:
    is_parent = exists().where(lineage.c.parent_id == revisions.c.id)
    needed = exists().where(
        revisions.c.memory_id == memories.c.id,
        or_(~revisions.c.emptied, is_parent & ~has_ended(revisions)),
    )
    unneeded = select(memories.c.id).where(memories.c.id.in_(memory_ids), ~needed)
    doomed = list(tx.db.scalars(unneeded, {"now": tx.now}))
    theirs = select(revisions.c.id).where(revisions.c.memory_id.in_(doomed))
    for end in (lineage.c.revision_id, lineage.c.parent_id):
        tx.db.execute(delete(lineage).where(end.in_(theirs)))
    tx.db.execute(delete(revisions).where(revisions.c.memory_id.in_(doomed)))
    tx.db.execute(delete(memories).where(memories.c.id.in_(doomed)))
