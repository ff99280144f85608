"""Destroys the content of revisions whose time is up, unless a legal hold covers them.

The row outlives its content for as long as something needs it: deleting a head would bring back the
value that it replaced, and deleting a parent would cut its children off from a later kill switch or
erasure.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Protocol

from sqlalchemy import ColumnElement, bindparam, delete, exists, false, insert, or_, select, update

from control.base.db import in_batches
from control.base.ids import new_id
from control.base.prepared import one_of
from control.base.rows import columns_of, fetch
from control.core.revisions.models import (
    lineage,
    memories,
    pending_scrubs,
    revisions,
    terms,
    vectors,
)
from control.core.transaction import Tx
from control.memory.ledger import history, outbox, tombstones
from control.memory.ledger.descent import with_ancestors, with_descendants
from control.memory.ledger.retry_models import OF_JOINT_REVISIONS, retries
from control.rules.holds import service as holds

_THESE = one_of(revisions.c.id, "ids")
_DROP_EDGES = delete(lineage).where(
    or_(one_of(lineage.c.revision_id, "ids"), one_of(lineage.c.parent_id, "ids"))
)
_DROP_REVISIONS = delete(revisions).where(_THESE).returning(revisions.c.memory_id)
_DROP_UNUSED = delete(memories).where(
    one_of(memories.c.id, "ids"), ~exists().where(revisions.c.memory_id == memories.c.id)
)
_DROP_TERMS = delete(terms).where(one_of(terms.c.revision_id, "ids"))
# Each item of a request has a hash of it all, under a key that may outlive a joint one.
_EMPTY_DIGESTS = (
    update(retries)
    .filter_by(tenant_id=bindparam("tenant"))
    .where(retries.c.key_hash.in_(OF_JOINT_REVISIONS.where(_THESE).correlate(None)))
    .values(digest=b"")
)
_ANY_VECTOR = select(exists().where(one_of(vectors.c.revision_id, "ids")))


class Disposable(history.Link, Protocol):
    key_id: int
    end_cause: str | None
    held: bool


def dispose_of_ended(tx: Tx, revision_ids: Collection[int]) -> Counter[str]:
    """Empty revisions that have ended, and all that derives from them. Counts them by cause."""
    rows = with_holds(tx, with_descendants(tx, revision_ids))
    derived = {row.id for row in rows if not history.is_ended(row, tx.now)}
    history.change(tx, derived, ends_at=tx.now, end_cause="derived")
    rows = [row for row in rows if not (row.emptied or row.held)]
    causes = Counter("derived" if row.id in derived else str(row.end_cause) for row in rows)
    if rows:
        position = _dispose(tx, rows, causes)
        history.note(tx, (row for row in rows if row.standing), position, standing=False)
    return causes


def dispose_of_superseded(tx: Tx, revision_ids: Collection[int]) -> Counter[str]:
    """What derives from these stays in use."""
    rows = [row for row in with_holds(tx, revision_ids) if not row.held]
    causes = Counter("superseded" for _ in rows)
    if rows:
        _dispose(tx, rows, causes)
    return causes


def empty(tx: Tx, revision_ids: Iterable[int]) -> None:
    for ids in in_batches(revision_ids):
        # An erasure of a parent's subject will not find these, and must still scrub their bytes.
        if tx.db.execute(select(lineage).where(lineage.c.revision_id.in_(ids)).limit(1)).first():
            request_scrub(tx)
        unindex(tx, ids)
        history.change(tx, ids, emptied=True, sealed=b"", fingerprint=b"", content_hash=None)


def drop(tx: Tx, revision_ids: Collection[int]) -> None:
    """Delete unindexed revisions with their lineage, and the memories that have no other."""
    tombstones.note(tx, revision_ids)
    for ids in in_batches(revision_ids):
        tx.db.execute(_DROP_EDGES, {"ids": ids})
        touched = set(tx.db.scalars(_DROP_REVISIONS, {"ids": ids}).all())
        tx.db.execute(_DROP_UNUSED, {"ids": touched})


def request_scrub(tx: Tx) -> None:
    """The next erasure is to scrub the database's files."""
    tx.db.execute(insert(pending_scrubs).values(id=new_id("scr")))


def unindex(tx: Tx, revision_ids: list[int]) -> None:
    asked = {"tenant": tx.tenant, "ids": revision_ids}
    tx.db.execute(_DROP_TERMS, asked)
    tx.db.execute(_EMPTY_DIGESTS, asked)
    if tx.db.scalar(_ANY_VECTOR, asked):
        theirs = vectors.c.revision_id.in_(revision_ids)
        outbox.note(tx, theirs, deletion=True)
        tx.db.execute(delete(vectors).where(theirs))


def is_held(tx: Tx) -> ColumnElement[bool]:
    """Most tenants have no hold, and the condition is slow to build."""
    return holds.covers_revision(tx) if holds.has_any(tx) else false()


def with_holds(tx: Tx, revision_ids: Collection[int]) -> list[Disposable]:
    if not revision_ids:
        return []
    query = select(*columns_of(revisions, Disposable), is_held(tx).label("held"))
    query = query.where(_THESE)
    batches = (fetch(tx.db, Disposable, query, {"ids": ids}) for ids in in_batches(revision_ids))
    return [row for batch in batches for row in batch.all()]


def _dispose(tx: Tx, rows: list[Disposable], causes: Counter[str]) -> int:
    named = sorted(f"{row.memory_id}@{row.number}" for row in rows)
    position = tx.record("memory.swept", revisions=named, causes=causes)
    empty(tx, [row.id for row in rows])
    # An ancestor's row may have been kept only for these, and can then go too.
    line = {row.memory_id for row in with_holds(tx, with_ancestors(tx, [row.id for row in rows]))}
    for memory_ids in in_batches(line):
        _drop_unneeded(tx, memory_ids)
    return position


def _drop_unneeded(tx: Tx, memory_ids: list[str]) -> None:
    """Drop the rows of memories that have no content left, in themselves or in any descendant."""
    has_content = exists().where(revisions.c.memory_id == memories.c.id, ~revisions.c.emptied)
    spent = select(memories.c.id).where(memories.c.id.in_(memory_ids), ~has_content)
    theirs = select(*revisions.c["id", "memory_id"]).where(revisions.c.memory_id.in_(spent))
    owner = {row.id: row.memory_id for row in tx.db.execute(theirs)}
    living = (row.id for row in with_holds(tx, with_descendants(tx, owner)) if not row.emptied)
    needed = {owner[each] for each in with_ancestors(tx, living) if each in owner}
    drop(tx, {each for each, memory in owner.items() if memory not in needed})
