"""The records that switches have moved out of a store."""

from collections.abc import Collection, Iterator
from typing import Any

from sqlalchemy import Select, delete, select, update

from control.base.errors import Problem, not_found
from control.base.inert import sendable
from control.base.paging import Cursor, Page
from control.base.rows import columns_of, fetch
from control.core import journalled
from control.core.copies import opening
from control.core.copies.models import QuarantinedOutline, quarantine
from control.core.transaction import Tx
from control.recovery.store_snapshots import bars, sealing
from control.recovery.store_snapshots.schemas import QuarantinedRecord
from control.recovery.store_snapshots.visit import Visit
from control.rules import spellings
from control.rules.fences import fences
from control.rules.holds import service as holds
from stores.contract import Image, Record

# These go back when their switch ends. A saved one may not have left the store yet.
WAITING = quarantine.c.state.in_(["saved", "moved"])
UNFENCED = ~fences.surround(quarantine.c.key_id)


def of_store(tenant: str, store: str) -> Select[Any]:
    query = select(*columns_of(quarantine, QuarantinedOutline))
    return query.filter_by(tenant_id=tenant, store=store)


def batches(visit: Visit, query: Select[Any]) -> Iterator[list[tuple[QuarantinedOutline, Image]]]:
    """Newest first, and none of a fenced subject."""
    query = query.where(UNFENCED).order_by(quarantine.c.id.desc()).limit(sealing.BATCH_RECORDS)
    rest = query
    while True:
        with visit.read() as tx:
            opened = _open_some(tx, fetch(tx.db, QuarantinedOutline, rest).all())
        if not opened:
            return
        yield opened
        rest = query.where(quarantine.c.id < opened[-1][0].id)


def images(visit: Visit) -> Iterator[Image]:
    waiting = of_store(visit.tenant, visit.name).where(WAITING)
    return (image for batch in batches(visit, waiting) for _, image in batch)


def of_subjects(tx: Tx, store: str, subjects: Collection[str]) -> list[Record]:
    """What is out of the store is still held of them."""
    keys = tx.keys.of_subjects(spellings.spelt_alike(tx, subjects))
    theirs = of_store(tx.tenant, store).where(quarantine.c.key_id.in_(keys))
    rows = tx.db.execute(theirs.where(quarantine.c.state != "saved")).all()
    opened = opening.open_each(tx, quarantine, rows).values()
    return [Record(each.id, each.subject, each.text, source=each.source) for each in opened]


def records(tx: Tx, store: str, among: Collection[bytes]) -> set[bytes]:
    return {row.record for row in _waiting(tx, store, among)}


def digests(tx: Tx, store: str, among: Collection[bytes]) -> set[bytes]:
    return {row.digest for row in _waiting(tx, store, among) if row.state == "moved"}


def roll_back(tx: Tx, store: str, undone: Collection[bytes]) -> None:
    spend(tx, [row.id for row in _waiting(tx, store, undone)], rolled_back=True)
    drop_rolled_back(tx)


def spend(tx: Tx, entries: list[str], *, rolled_back: bool = False) -> None:
    """These are never to go into the store from here, not even after a restore."""
    change = update(quarantine).values(state="rolled_back") if rolled_back else delete(quarantine)
    journalled.execute(tx, change.where(quarantine.c.id.in_(entries)))


def drop_rolled_back(tx: Tx) -> None:
    spent = delete(quarantine).filter_by(tenant_id=tx.tenant, state="rolled_back")
    journalled.execute(tx, spent.where(~holds.covers_copy(tx, quarantine)))


def listing(tx: Tx, store: str, cursor: Cursor) -> Page[QuarantinedRecord]:
    query = of_store(tx.tenant, store).where(UNFENCED, quarantine.c.id > (cursor.after or ""))
    query = query.order_by(quarantine.c.id).limit(cursor.limit + 1)
    rows = fetch(tx.db, QuarantinedOutline, query).all()
    shown = _open_some(tx, rows[: cursor.limit])
    items = [
        QuarantinedRecord.model_validate(
            {
                **row._asdict(),
                **sealing.names_of(image),
                "entry": row.id,
                "switch": row.switch_id,
                "text": image.text and sendable(image.text),
            }
        )
        for row, image in shown
    ]
    if items:
        tx.record("store_quarantine.read", store=store, entries=[each.entry for each in items])
    return Page(items=items, next=items[-1].entry if len(rows) > len(items) else None)


def discard(tx: Tx, store: str, entry: str) -> None:
    row = tx.db.execute(of_store(tx.tenant, store).where(quarantine.c.id == entry)).first()
    if row is None:
        raise not_found("quarantined record of that store")
    if bars.held(tx, quarantine, [row]):
        raise Problem(409, "held", "The record is under a hold.")
    spend(tx, [entry])
    tx.record("store_quarantine.discarded", id=entry, store=store, switch=row.switch_id)


def _waiting(tx: Tx, store: str, among: Collection[bytes]) -> Collection[QuarantinedOutline]:
    query = of_store(tx.tenant, store).where(WAITING, quarantine.c.record.in_(among))
    return fetch(tx.db, QuarantinedOutline, query).all()


def _open_some(
    tx: Tx, rows: Collection[QuarantinedOutline]
) -> list[tuple[QuarantinedOutline, Image]]:
    fitting = next(sealing.batched(rows, lambda row: row.size), [])
    opened = opening.open_each(tx, quarantine, fitting)
    return [(row, opened[row.id]) for row in fitting]
