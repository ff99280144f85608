"""Asks the index which of a view's vectors are worth comparing. It decides nothing else."""

from collections.abc import Collection

from sqlalchemy import select, update

from control.base.db import Database, in_batches
from control.base.prepared import Prepared, one_of
from control.core.embedding.embedders import Vectors
from control.core.revisions.models import memories, revisions
from control.core.transaction import SYSTEM, Tx
from control.core.vector_databases.backend import MAX_HITS, Entry, IndexUnavailable, Space, entry_id
from control.core.warden import Warden
from control.memory.indexes.pinning import index_of
from control.memory.ledger import outbox
from control.memory.ledger.index_models import PinRow, pins
from control.memory.ledger.index_models import outbox as outbox_table
from control.memory.ledger.view import View

WIDENING = 8

_NAMES = Prepared(
    select(*revisions.c["id", "memory_id", "number"]).where(
        one_of(revisions.c.memory_id, "memories")
    )
)


def propose(view: View, warden: Warden, pin: PinRow, asked: Vectors, limit: int) -> set[int] | None:
    """The nearest visible revisions, and those still in the outbox. None if the index cannot give
    enough visible ones, so that all must be compared. Raises IndexUnavailable."""
    index = index_of(warden.engines)
    if index.resting:
        raise IndexUnavailable("the index failed a moment ago")
    unsent = outbox.waiting(pin).where(outbox_table.c.key_id.in_(view.owners))
    waiting = _visible(view, set(map(entry_id, view.tx.db.execute(unsent))))
    space, breadth = index.space(pin), max(limit, index.settings.candidates)
    wanted = min(breadth, view.size - len(waiting))
    while True:
        hits = index.nearest(space, asked, breadth, view.owners)
        visible = _visible(view, {hit.id for hit in hits})
        foreign = _foreign(warden.data, space, view.owners, hits, visible)
        found = {visible[each] for each in visible.keys() - foreign}
        if len(found) >= wanted or len(hits) < breadth or breadth == MAX_HITS:
            break
        breadth = min(breadth * WIDENING, MAX_HITS)
    if foreign:
        warden.commit(pin.tenant_id, SYSTEM, lambda tx: _note_dropped(tx, pin, len(foreign)))
    return found.union(waiting.values()) if len(found) >= wanted else None


def _note_dropped(tx: Tx, pin: PinRow, count: int) -> None:
    counted = update(pins).filter_by(tenant_id=tx.tenant, model=pin.model)
    tx.db.execute(counted.values(foreign_hits=pins.c.foreign_hits + count))
    tx.record("index.hits_dropped", model=pin.model, count=count)


def _visible(view: View, entry_ids: set[str]) -> dict[str, int]:
    """The revisions' ids, by the names that they have in the index."""
    rows = _NAMES.all(view.tx.db, {"memories": {each.partition("@")[0] for each in entry_ids}})
    named = {entry_id(row): row.id for row in rows}
    return {each: named[each] for each in entry_ids & named.keys() if view.has(named[each])}


def _foreign(
    data: Database,
    space: Space,
    owners: Collection[int],
    hits: list[Entry],
    visible: Collection[str],
) -> set[str]:
    """Hits that are someone else's, by their own labels or by the ledger."""
    others: set[str] = set()
    for ids in in_batches({hit.id.partition("@")[0] for hit in hits if hit.id not in visible}):
        query = select(memories.c.id).where(
            memories.c.id.in_(ids), memories.c.key_id.not_in(owners)
        )
        with data.read() as connection:  # of any tenant
            others.update(connection.scalars(query))
    return {
        hit.id
        for hit in hits
        if hit.tenant != space.tag or hit.owner not in owners or hit.id.partition("@")[0] in others
    }
