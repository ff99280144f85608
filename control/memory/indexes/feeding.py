"""Makes the index agree with the ledger.

An outbox entry only names a vector. What to do is read from the ledger while the index's lock is
held, so no drain can put back what a later one has deleted. An entry is forgotten only after the
index has changed, so a drain that was cut short is simply repeated.
"""

import time
from contextlib import AbstractContextManager, suppress

import structlog
from sqlalchemy import delete, insert, select

from control.base.locks import Busy
from control.base.rows import fetch
from control.core.revisions import content
from control.core.revisions.models import revisions, vectors
from control.core.transaction import SYSTEM
from control.core.vector_databases.backend import Entry, IndexUnavailable, Space, entry_id
from control.core.warden import Warden
from control.memory.indexes import pinning, sealed
from control.memory.indexes.pinning import index_of
from control.memory.ledger import outbox
from control.memory.ledger.index_models import OutboxEntryRow, PinRow, due_purges, pins

BATCH = 500
BREATH_SECONDS = 0.03


def lock(warden: Warden, *, wait: bool = True) -> AbstractContextManager[object]:
    """Held for every change to the index."""
    return warden.lock("index", None if wait else 0)


def drain(warden: Warden, tenant: str, *, only_deletions: bool = False) -> None:
    """Raises IndexUnavailable."""
    while True:
        with lock(warden):
            if not _step(warden, tenant, only_deletions):
                return
        time.sleep(BREATH_SECONDS)  # lets an erasure in between the batches of a long build


def drain_a_little(warden: Warden, tenant: str) -> None:
    """After a write. What is left over waits for the next one, or for a sweep."""
    if index_of(warden.engines).resting:
        return
    try:
        with suppress(Busy), lock(warden, wait=False):
            _step(warden, tenant, only_deletions=False)
    except IndexUnavailable as error:
        structlog.get_logger().warning("indexing postponed", cause=str(error))


def rebuild(warden: Warden, tenant: str) -> None:
    index_of(warden.engines).ping()
    with lock(warden), warden.write(tenant, SYSTEM) as tx:
        for pin in pinning.of_tenant(tx):
            pinning.change(tx, pin.model, built=False)
    drain(warden, tenant)


def mend(warden: Warden, tenant: str) -> None:
    """Drain, and rebuild an index that has drifted, as it has once either side is restored."""
    drain(warden, tenant)
    index = index_of(warden.engines)
    with lock(warden), warden.read(tenant) as tx:
        settled = [pin for pin in pinning.of_tenant(tx) if pin.built and not outbox.count(tx, pin)]
        if all(index.count(index.space(pin)) == sealed.count(tx, pin.model) for pin in settled):
            return
    structlog.get_logger().warning("the index has drifted and is rebuilt", tenant=tenant)
    rebuild(warden, tenant)


def clear_unpinned(warden: Warden, tenant: str) -> None:
    """A restored ledger has forgotten the models and the isolation that came after its backup,
    but their collections still hold the tenant's vectors."""
    index = index_of(warden.engines)
    with lock(warden):
        with warden.read(tenant) as tx:
            pinned = set(map(index.space, pinning.of_tenant(tx)))
        for space in filter(index.count, set(index.spaces(tenant)) - pinned):
            remove(warden, space, None)


def remove(warden: Warden, space: Space, ids: set[str] | None) -> None:
    """Delete, and read to see that it is so. None removes all. The caller holds the lock."""
    index, place = index_of(warden.engines), {"name": space.name, "database": space.database}
    with warden.data.write() as connection:
        if not connection.execute(select(due_purges).filter_by(**place)).first():
            connection.execute(insert(due_purges).values(place))
    index.remove(space, ids)
    if index.count(space) if ids is None else index.present(space, ids):
        raise IndexUnavailable("the index acknowledged a delete, but still has the vectors")


def vacate(warden: Warden, pin: PinRow) -> None:
    """Take a pin's vectors out of the index. The caller holds the lock."""
    index = index_of(warden.engines)
    space = index.space(pin)
    if pin.built:
        index.count(space)  # an index that has lost the collection may be the wrong one
        with warden.write(pin.tenant_id, SYSTEM) as tx:
            pinning.change(tx, pin.model, built=False)
    if pin.dimensions is None or not index.exists(space):
        return
    with warden.data.read() as connection:
        query = select(pins).where(pins.c.tenant_id != pin.tenant_id)
        others = fetch(connection, PinRow, query).all()
    if any(index.space(other).name == space.name for other in others):
        remove(warden, space, None)
        return
    with warden.data.write() as connection:
        connection.execute(delete(due_purges).filter_by(name=space.name, database=space.database))
    index.drop(space)


def _step(warden: Warden, tenant: str, only_deletions: bool) -> bool:
    """One batch for each pin. Returns whether more may be waiting."""
    with warden.read(tenant) as tx:
        in_use = [pin for pin in pinning.of_tenant(tx) if pin.dimensions]
    sent = [_send(warden, _built(warden, pin), only_deletions) for pin in in_use]
    return BATCH in sent


def _built(warden: Warden, pin: PinRow) -> PinRow:
    """A build empties the tenant's space, and notes each of its vectors in the outbox."""
    index = index_of(warden.engines)
    isolation = index.settings.isolation(pin.tenant_id)
    if pin.built and pin.isolation == isolation:
        return pin
    if pin.isolation != isolation:
        vacate(warden, pin)
        with warden.write(pin.tenant_id, SYSTEM) as tx:
            pin = pinning.change(tx, pin.model, isolation=isolation)
    space = index.space(pin)
    index.create(space)
    if index.count(space):
        remove(warden, space, None)
    with warden.write(pin.tenant_id, SYSTEM) as tx:
        outbox.forget(tx, pin)
        outbox.note(tx, vectors.c.model == pin.model)
        return pinning.change(tx, pin.model, built=True)


def _send(warden: Warden, pin: PinRow, only_deletions: bool) -> int:
    index = index_of(warden.engines)
    space, waiting = index.space(pin), outbox.waiting(pin)
    with warden.read(pin.tenant_id) as tx:
        query = waiting.filter_by(deletion=True) if only_deletions else waiting
        if not (entries := fetch(tx.db, OutboxEntryRow, query.limit(BATCH)).all()):
            return 0
        named = set(map(entry_id, entries))
        theirs = revisions.c.memory_id.in_({entry.memory_id for entry in entries})
        rows = fetch(tx.db, sealed.SealedVector, sealed.of_model(tx, pin.model).where(theirs)).all()
        kept = [
            (Entry(entry_id(row), space.tag, row.key_id), sealed.unseal(tx, key, row))
            for row, key in content.with_keys(rows, tx.keys)
            if entry_id(row) in named
        ]
    if gone := named - {entry.id for entry, _ in kept}:
        remove(warden, space, gone)
    if kept:
        index.put(space, kept)
    sent = [entry.id for entry in entries]
    warden.commit(pin.tenant_id, SYSTEM, lambda tx: outbox.forget(tx, pin, sent), len(sent))
    return len(entries)
