"""Counts how often memories are recalled or cited. A use also counts for what a memory derives
from, since it would end with that.

While no rule goes by the counts, a request only notes its use in one row, and the sweep adds it up.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from graphlib import TopologicalSorter
from typing import NamedTuple

from sqlalchemy import Column, Index, bindparam, delete, insert, select, update

from control.base.db import SERIAL, in_batches
from control.base.parts import PART_COST
from control.base.prepared import Prepared, one_of
from control.base.rows import Field, Stored, fetch
from control.core.revisions.models import memories, revisions
from control.core.transaction import SYSTEM, Tx
from control.core.warden import Warden
from control.memory.ledger.descent import edges_above

ROWS_AT_ONCE = 400


class PendingUseRow(Stored, table=True):
    __tablename__ = "pending_uses"
    __table_args__ = (Index("ix_pending_uses_order", "tenant_id", "id"),)

    id: int = Field(sa_column=Column(SERIAL, primary_key=True))
    tenant_id: str
    revisions: str  # their ids, with spaces between
    used_at: datetime


pending = Stored.metadata.tables["pending_uses"]

_NOTE = Prepared(insert(pending).inline())
_EDGES = Prepared(select(edges_above()))
_NAMES = Prepared(
    select(*revisions.c["id", "tenant_id", "memory_id", "created_at"]).where(
        one_of(revisions.c.id, "ids")
    )
)
_ADD = Prepared(
    update(memories)
    .where(one_of(memories.c.id, "ids"))
    .values(uses=memories.c.uses + bindparam("count"), used_at=bindparam("at"))
)


class Use(NamedTuple):
    revision_ids: Collection[int]
    at: datetime


def postpone(tx: Tx, revision_ids: Collection[int]) -> None:
    if revision_ids:
        spaced = " ".join(map(str, revision_ids))
        tx.defer(_NOTE, {"tenant_id": tx.tenant, "revisions": spaced, "used_at": tx.now})


def settle(warden: Warden, tenant: str) -> None:
    """Adds up what was postponed until now, in short transactions."""
    with warden.read(tenant) as tx:
        noted = select(pending.c.id).filter_by(tenant_id=tenant)
        last = tx.db.scalar(noted.order_by(pending.c.id.desc()).limit(1))
    while last and 0 < warden.commit(tenant, SYSTEM, settle_some, PART_COST) < last:
        pass


def settle_some(tx: Tx) -> int:
    """Returns the id of the last row that it took, or 0 if there was none."""
    oldest = select(pending).filter_by(tenant_id=tx.tenant).order_by(pending.c.id)
    rows, size = [], 0
    for row in fetch(tx.db, PendingUseRow, oldest.limit(ROWS_AT_ONCE)).all():
        if size < PART_COST:
            rows.append(row)
            size += row.revisions.count(" ") + 1
    if not rows:
        return 0
    count(tx, [Use(list(map(int, row.revisions.split())), row.used_at) for row in rows])
    tx.db.execute(delete(pending).filter_by(tenant_id=tx.tenant).where(pending.c.id <= rows[-1].id))
    return rows[-1].id


def count(tx: Tx, uses: Sequence[Use]) -> Collection[str]:
    """Takes them oldest first, and returns the ids of the memories. Each use is a bit that is
    handed up the lineage, so that one walk serves all and none counts twice for an ancestor."""
    bits: dict[int, int] = defaultdict(int)
    for number, use in enumerate(uses):
        for each in use.revision_ids:
            bits[each] |= 1 << number
    children: dict[int, set[int]] = defaultdict(set)
    for ids in in_batches(list(bits)):
        for child, parent in _EDGES.tuples(tx.db, {"ids": ids}):
            children[parent].add(child)
    for parent in TopologicalSorter(children).static_order():
        for child in children.get(parent, ()):
            bits[parent] |= bits[child]
    of_memory: dict[str, int] = defaultdict(int)
    for ids in in_batches(bits):
        for each, tenant, memory_id, created_at in _NAMES.tuples(tx.db, {"ids": ids}):
            # SQLite may have given a deleted revision's id to another.
            if tenant == tx.tenant and created_at <= uses[bits[each].bit_length() - 1].at:
                of_memory[memory_id] |= bits[each]
    alike: dict[tuple[int, int], list[str]] = defaultdict(list)
    for memory_id, its in of_memory.items():
        alike[its.bit_count(), its.bit_length() - 1].append(memory_id)
    added = (
        {"ids": ids, "count": times, "at": uses[last].at}
        for (times, last), every in alike.items()
        for ids in in_batches(every)
    )
    _ADD.run(tx.db, *added)
    return of_memory.keys()
