"""Takes a snapshot: reads the whole store, and saves only what differs from the last one.

Each batch has a short transaction of its own, and only the last one makes the snapshot count.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import timedelta

from sqlalchemy import insert, select, update

from control.base.db import in_batches
from control.base.ids import new_id
from control.core.audit_log import milestones
from control.core.copies.models import versions
from control.core.transaction import Tx
from control.recovery.snapshots import names
from control.recovery.store_snapshots import mapping, quarantined, sealing
from control.recovery.store_snapshots import snapshots as saved
from control.recovery.store_snapshots.models import OPEN, snapshots
from control.recovery.store_snapshots.schemas import Kind, StoreSnapshot
from control.recovery.store_snapshots.visit import Visit
from control.recovery.tenant_store import TenantStore
from control.rules.fences import fences
from stores.contract import Image, StoreError
from stores.whole_tenant import doubts_about

LONGEST_RUN = timedelta(days=1)  # then the sweep takes it for one that was killed


def take(
    visit: Visit, kind: Kind, name: str | None = None, keep: timedelta | None = None
) -> StoreSnapshot:
    typed, own = (name, None) if kind == "manual" else (None, name)
    taking = _Taking(visit, kind, own)
    try:
        taking.save(visit.connector.capture(visit.tenant))
        # As in a governed bank, what a switch keeps from agents is still part of the store.
        taking.save(quarantined.images(visit))
        taking.end_the_unseen()
        return taking.finish(typed, keep)
    except Exception:
        with TenantStore.write(visit) as tx:  # even if an erasure is what stopped it
            this = update(snapshots).filter_by(id=taking.id)
            tx.db.execute(this.values(state="deleted", expires_at=tx.now))
        raise


class _Bits:
    """A set of row numbers, at one bit for each."""

    def __init__(self) -> None:
        self._words = defaultdict[int, int](int)

    def add(self, number: int) -> None:
        self._words[number >> 9] |= 1 << (number & 511)

    def __contains__(self, number: int) -> bool:
        return bool(self._words[number >> 9] >> (number & 511) & 1)


class _Taking:
    def __init__(self, visit: Visit, kind: Kind, name: str | None) -> None:
        self._visit, self.id = visit, new_id("snap")
        self._unchanged, self._counts = _Bits(), Counter(records=0, unowned=0, oversized=0)
        with visit.write() as tx:
            saved.abandon_unfinished(tx, visit.name)
            facts = {"store": visit.name, "mapping": mapping.digest(visit)}
            self._position = tx.record("store_snapshot.started", id=self.id, **facts)
            row = {"id": self.id, "name": name, "kind": kind, "position": self._position}
            times = {"created_at": tx.now, "expires_at": tx.now + LONGEST_RUN}
            tx.db.execute(
                insert(snapshots),
                {**visit.columns, **row, **times, **self._counts, "state": "started"},
            )

    def save(self, images: Iterable[Image]) -> None:
        for batch in sealing.batched(images, sealing.size_of):
            with self._visit.read() as tx:
                changed = list(self._changed(tx, batch))
            if not changed:
                continue
            with self._visit.write() as tx:
                self._require_still_mine(tx)
                kept = saved.add(tx, self._visit.name, self._position, changed)
            for image in kept:
                self._count(image)

    def end_the_unseen(self) -> None:
        for records in self._unseen():
            with self._visit.write() as tx:
                self._require_still_mine(tx)
                saved.end(tx, self._visit.name, self._position, records)

    def finish(self, typed_name: str | None, keep: timedelta | None) -> StoreSnapshot:
        visit, counts = self._visit, self._counts
        # If a wrong mapping hides the owners, no person's erasure would reach these copies.
        has_no_owner = counts["records"] == counts["unowned"] > 0
        if has_no_owner and (doubts := doubts_about(visit.connector, visit.tenant)):
            raise StoreError(doubts[0])
        with visit.write() as tx:
            self._require_still_mine(tx)
            ending = {"state": "taken", "expires_at": keep and tx.now + keep, **counts}
            tx.db.execute(update(snapshots).filter_by(id=self.id).values(ending))
            names.keep(tx, self.id, typed_name)
            row = saved.find(tx, visit.name, self.id)
            facts = {"store": visit.name, "kind": row.kind, **counts}
            milestones.record(tx, "store_snapshot.taken", self.id, **facts)
            return saved.shown(tx, row)

    def _changed(self, tx: Tx, images: list[Image]) -> Iterator[Image]:
        """Of two images with one id, the first counts."""
        store = self._visit.name
        by_hash = {sealing.record_hash(tx, store, each.id): each for each in reversed(images)}
        latest = select(*versions.c["id", "record", "key_id", "digest", "since"])
        latest = latest.filter_by(**self._visit.columns, until=OPEN)
        latest = latest.where(versions.c.record.in_(by_hash))
        rows = tx.db.execute(latest.where(~fences.surround(versions.c.key_id))).all()
        keys = tx.keys.by_ids(row.key_id for row in rows)
        for row_id, record, key_id, digest, since in rows:
            if since == self._position or row_id in self._unchanged:
                del by_hash[record]
            elif key_id in keys and digest == sealing.digest(keys[key_id], by_hash[record]):
                self._unchanged.add(row_id)
                self._count(by_hash.pop(record))
        return iter(by_hash.values())

    def _unseen(self) -> Iterator[list[bytes]]:
        older = select(*versions.c["id", "record"]).filter_by(**self._visit.columns, until=OPEN)
        older = older.where(versions.c.since < self._position).order_by(versions.c.record)
        after = b""
        while True:
            with self._visit.read() as tx:
                rows = tx.db.execute(older.where(versions.c.record > after).limit(20_000)).all()
            if not rows:
                return
            gone = (record for row_id, record in rows if row_id not in self._unchanged)
            yield from in_batches(gone, sealing.BATCH_RECORDS)
            after = rows[-1].record

    def _count(self, image: Image) -> None:
        self._counts["records"] += 1
        self._counts["unowned"] += not image.subject
        self._counts["oversized"] += not image.whole

    def _require_still_mine(self, tx: Tx) -> None:
        if tx.db.scalar(select(snapshots.c.state).filter_by(id=self.id)) != "started":
            raise saved.overtaken()
