"""Finds, lists and deletes a store's snapshots, and frees the versions that none needs."""

from collections.abc import Collection
from datetime import timedelta
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Select,
    and_,
    delete,
    exists,
    insert,
    select,
    union_all,
    update,
)

from control.base.errors import Problem, not_found
from control.base.paging import Cursor, Page, page_of
from control.base.rows import fetch
from control.core.copies.models import versions
from control.core.transaction import Tx
from control.recovery.snapshots import names
from control.recovery.store_snapshots import sealing
from control.recovery.store_snapshots.models import (
    OPEN,
    StoreSnapshotRow,
    applied,
    moves,
    plans,
    snapshots,
)
from control.recovery.store_snapshots.schemas import StoreSnapshot
from control.recovery.tenant_store import TenantStore
from control.rules.holds import service as holds
from stores.contract import Image

HELD_RETRY = timedelta(days=1)
_TRACES = (snapshots, moves, applied)


def taken(tx: Tx, store: str) -> Select[Any]:
    return select(snapshots).filter_by(tenant_id=tx.tenant, store=store, state="taken")


def find(tx: Tx, store: str, snapshot_id: str) -> StoreSnapshotRow:
    """Call it in each transaction that reads the snapshot's versions: once it is deleted they go,
    and its records would seem never to have been there."""
    if row := fetch(tx.db, StoreSnapshotRow, taken(tx, store).filter_by(id=snapshot_id)).first():
        return row
    raise not_found("snapshot of that store")


def knows(tx: Tx, store: str) -> bool:
    """Whether anything of the store was ever kept."""
    of_it = (select(t.c.store).filter_by(tenant_id=tx.tenant, store=store) for t in _TRACES)
    return bool(tx.db.scalar(union_all(*of_it).limit(1)))


def is_expired(tx: Tx, snapshot: StoreSnapshotRow) -> bool:
    return snapshot.expires_at is not None and snapshot.expires_at <= tx.now


def includes(position: int | ColumnElement[int]) -> ColumnElement[bool]:
    return and_(versions.c.since <= position, versions.c.until > position)


def add(tx: Tx, store: str, position: int, images: Collection[Image]) -> list[Image]:
    """Make these the latest versions of their records. Returns those that no fence kept out."""
    sealed = sealing.seal_each(tx, store, images)
    if rows := [row | {"since": position, "until": OPEN} for _, row in sealed]:
        end(tx, store, position, [row["record"] for _, row in sealed])
        tx.db.execute(insert(versions), rows)
    return [image for image, _ in sealed]


def end(tx: Tx, store: str, position: int, records: Collection[bytes]) -> None:
    latest = update(versions).filter_by(tenant_id=tx.tenant, store=store, until=OPEN)
    tx.db.execute(latest.where(versions.c.record.in_(records)).values(until=position))


def overtaken() -> Problem:
    """Only a replica that does not share the job lock can cause it."""
    return Problem(409, "snapshot_overtaken", "Another snapshot of the store has begun. Try again.")


def listing(tx: Tx, store: str, cursor: Cursor) -> Page[StoreSnapshot]:
    query = taken(tx, store).where(snapshots.c.kind != "working")
    return page_of(tx.db, query, snapshots.c.id, cursor, lambda row: shown(tx, row))


def shown(tx: Tx, row: StoreSnapshotRow) -> StoreSnapshot:
    return StoreSnapshot(**row._asdict() | {"name": names.of(tx, row.id, row.name)})


def remove(store: TenantStore, snapshot_id: str) -> None:
    with store.write() as tx:
        if not _mark_deleted(tx, find(tx, store.name, snapshot_id), "asked"):
            raise Problem(409, "held", "A hold covers it, or a record that it alone keeps.")
    free(store)


def expire(store: TenantStore) -> None:
    """Also finishes a deletion, and clears away a snapshot, that was cut short."""
    due = select(snapshots).filter_by(**store.columns)
    with store.write() as tx:
        rows = fetch(tx.db, StoreSnapshotRow, due.where(snapshots.c.expires_at <= tx.now)).all()
        marked = [row for row in rows if _mark_deleted(tx, row, "expired")]
    if marked:
        free(store)


def abandon_unfinished(tx: Tx, store: str) -> None:
    """Gives up snapshots that were cut short. The next one reuses the versions that they saved."""
    unfinished = update(snapshots).filter_by(tenant_id=tx.tenant, store=store, state="started")
    tx.db.execute(unfinished.values(state="deleted", expires_at=tx.now))


def free(store: TenantStore) -> None:
    marks = select(snapshots.c.id).filter_by(**store.columns, state="deleted")
    with store.read() as tx:
        deleted = list(tx.db.scalars(marks))
    after, some_are_held = b"", False
    while True:
        with store.read() as tx:
            spare = _unneeded(tx, store.name).with_only_columns(versions.c.record).distinct()
            spare = spare.where(versions.c.record > after).order_by(versions.c.record)
            records = list(tx.db.scalars(spare.limit(sealing.BATCH_RECORDS)))
        if not records:
            break
        with store.write() as tx:
            spare = _unneeded(tx, store.name).where(versions.c.record.in_(records))
            doomed = spare.where(~holds.covers_copy(tx, versions))
            tx.db.execute(delete(versions).where(versions.c.id.in_(doomed.correlate(None))))
            some_are_held |= bool(tx.db.execute(spare.limit(1)).first())
        after = records[-1]
    with store.write() as tx:
        later = update(snapshots).values(expires_at=tx.now + HELD_RETRY)
        ending = later if some_are_held else delete(snapshots)
        tx.db.execute(ending.where(snapshots.c.id.in_(deleted)))


def _mark_deleted(tx: Tx, snapshot: StoreSnapshotRow, cause: str) -> bool:
    if snapshot.state == "taken" and snapshot.kind != "working":
        if holds.has_any(tx) and (_is_evidence(tx, snapshot) or _alone_has_held(tx, snapshot)):
            return False
        names.end(tx, [snapshot.id])
        tx.record("store_snapshot.deleted", id=snapshot.id, store=snapshot.store, cause=cause)
    marked = update(snapshots).filter_by(id=snapshot.id)
    tx.db.execute(marked.values(state="deleted", expires_at=tx.now))
    tx.db.execute(delete(plans).filter_by(snapshot_id=snapshot.id))
    return True


def _is_evidence(tx: Tx, snapshot: StoreSnapshotRow) -> bool:
    incident_id = snapshot.name if snapshot.kind == "incident" else None
    return incident_id is not None and holds.covers_incident(tx, incident_id)


def _alone_has_held(tx: Tx, snapshot: StoreSnapshotRow) -> bool:
    lasting = and_(snapshots.c.state == "taken", snapshots.c.kind != "working")
    only_here = _unneeded(tx, snapshot.store, and_(lasting, snapshots.c.id != snapshot.id))
    held = only_here.where(includes(snapshot.position), holds.covers_copy(tx, versions))
    return bool(tx.db.execute(held.limit(1)).first())


def _unneeded(
    tx: Tx, store: str, by: ColumnElement[bool] = snapshots.c.state != "deleted"
) -> Select[Any]:
    needed = exists().where(
        snapshots.c.tenant_id == tx.tenant,
        snapshots.c.store == store,
        includes(snapshots.c.position),
        by,
    )
    return select(versions.c.id).filter_by(tenant_id=tx.tenant, store=store).where(~needed)
