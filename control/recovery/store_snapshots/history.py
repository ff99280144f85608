"""Reads the records that differ between two snapshots, a batch at a time."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import TypeVar

from sqlalchemy import ColumnElement, select

from control.base.errors import invalid
from control.base.paging import Page
from control.base.rows import columns_of, fetch
from control.core.copies import opening
from control.core.copies.models import VersionOutline, versions
from control.core.transaction import Tx
from control.recovery.store_snapshots import sealing
from control.recovery.store_snapshots.schemas import StoreDifference, StoreStep
from control.recovery.store_snapshots.snapshots import includes
from control.rules.fences import fences
from stores.contract import Image

BEGINNING = -1  # the position of a store that holds nothing yet

Shown = TypeVar("Shown", StoreDifference, StoreStep)


@dataclass(frozen=True)
class State:
    image: Image
    row: VersionOutline


@dataclass(frozen=True)
class History:
    record: bytes
    states: list[State]

    def at(self, position: int) -> State | None:
        return next((s for s in self.states if s.row.since <= position < s.row.until), None)

    def last(self, *positions: int) -> Image:
        """As it was at the last of these at which it existed."""
        return [state.image for each in positions if (state := self.at(each))][-1]


def same(one: State | None, other: State | None) -> bool:
    return content_of(image_of(one)) == content_of(image_of(other))


def content_of(image: Image | None) -> bytes | None:
    return image.content if image else None


def image_of(state: State | None) -> Image | None:
    return state.image if state else None


def record_of(cursor: str | None) -> bytes:
    if cursor and not re.fullmatch("[0-9a-f]{32}", cursor):
        raise invalid("after: is not a cursor of this list")
    return bytes.fromhex(cursor or "")


def page(found: Iterable[tuple[bytes, Shown]], limit: int, prefix: str = "") -> Page[Shown]:
    """It ends early where the texts are long."""
    items, size, last = list[Shown](), 0, b""
    for record, item in found:
        if len(items) == limit or size >= sealing.BATCH_BYTES:
            return Page(items=items, next=prefix + last.hex())
        items.append(item)
        size, last = size + len(item.diff or ""), record
    return Page(items=items, next=None)


def batch(
    tx: Tx,
    store: str,
    start: int,
    end: int,
    after: bytes,
    also: Collection[int] = (),
    among: ColumnElement[bool] | None = None,
) -> tuple[list[History], bytes | None]:
    """Their states at both positions and at `also`, and where the next batch starts, if any does.
    With `among`, only records that have such a version are looked at. A fenced subject's versions
    are not seen, even those that a hold keeps."""
    here = {"tenant_id": tx.tenant, "store": store}
    differing = select(versions.c.record).filter_by(**here).distinct().order_by(versions.c.record)
    among = includes(start) != includes(end) if among is None else among
    differing = differing.where(versions.c.record > after, among)
    records = list(tx.db.scalars(differing.limit(sealing.BATCH_RECORDS)))
    if not records:
        return [], None

    positions = {start, end, *also}
    theirs = (
        select(*columns_of(versions, VersionOutline)).filter_by(**here).order_by(versions.c.since)
    )
    theirs = theirs.where(versions.c.record.in_(records), ~fences.surround(versions.c.key_id))
    theirs = theirs.where(versions.c.since <= max(positions), versions.c.until > min(positions))
    rows = defaultdict(list)
    for row in fetch(tx.db, VersionOutline, theirs):
        if any(row.since <= each < row.until for each in positions):
            rows[row.record].append(row)

    fitting = next(sealing.batched(records, lambda each: sum(row.size for row in rows[each])))
    images = opening.open_each(tx, versions, [row for each in fitting for row in rows[each]])
    found = (History(each, [State(images[row.id], row) for row in rows[each]]) for each in fitting)
    is_last = len(fitting) == len(records) < sealing.BATCH_RECORDS
    changed = [each for each in found if not same(each.at(start), each.at(end))]
    return changed, None if is_last else fitting[-1]
