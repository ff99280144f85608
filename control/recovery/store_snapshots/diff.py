"""Lists what differs between two snapshots, or between one and the store as it is."""

from collections.abc import Iterator
from datetime import timedelta

from pydantic import Field

from control.base import lines
from control.base.errors import invalid
from control.base.inert import sendable
from control.base.paging import Page
from control.recovery.snapshots.diff import Span, change_of
from control.recovery.store_snapshots import history, sealing, snapshots, taking
from control.recovery.store_snapshots.history import image_of
from control.recovery.store_snapshots.schemas import StoreDifference
from control.recovery.store_snapshots.visit import visiting
from control.recovery.tenant_store import TenantStore
from stores.contract import Image

PAGING_TIME = timedelta(hours=1)


class StoreSpan(Span):
    text: bool = Field(False, description="Add each text's change. Not for auditors.")


def between(store: TenantStore, span: StoreSpan, *, personal: bool) -> Page[StoreDifference]:
    """The first page fixes "now" in a working snapshot, which the cursor then names."""
    end_id, _, record = (span.after or "").rpartition(".")
    if span.after and (not end_id or span.to not in (None, end_id)):
        raise invalid("after: is not a cursor of this list")
    after = history.record_of(record)
    with store.read() as tx:
        snapshots.find(tx, store.name, span.start)
    end_id = end_id or span.to or visiting(store, taking.take, "working", keep=PAGING_TIME).id
    sides = [span.start, end_id]

    def differences() -> Iterator[tuple[bytes, StoreDifference]]:
        cursor: bytes | None = after
        while cursor is not None:
            with store.read() as tx:
                start, end = (snapshots.find(tx, store.name, each).position for each in sides)
                found, cursor = history.batch(tx, store.name, start, end, cursor)
            for each in found:
                old, new = image_of(each.at(start)), image_of(each.at(end))
                names = sealing.names_of(each.last(start, end)) if personal else {}
                text = of_text(store, old, new) if span.text else None
                shown = {"change": change_of(old, new), "diff": text}
                given = {"id": each.record.hex(), **names, **shown}
                yield each.record, StoreDifference.model_validate(given)

    page = history.page(differences(), span.limit, f"{end_id}.")
    if span.text and page.items:
        with store.write() as tx:
            facts = {"store": store.name, "snapshots": sides, "records": len(page.items)}
            tx.record("store_snapshot.compared", **facts)
    return page


def of_text(store: TenantStore, old: Image | None, new: Image | None) -> str | None:
    """None unless each side is absent or has a text."""
    some = old or new
    if some is None or any(each.text is None for each in (old, new) if each):
        return None
    # Only a file's diff should note a missing newline at the end, so a row's text is given one.
    ending = "" if store.with_text(some, "") else "\n"
    texts = (f"{each.text}{ending}" if each else None for each in (old, new))
    return sendable(lines.unified(some.id, *texts))
