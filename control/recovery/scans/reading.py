"""Takes a scan through its store. Each batch commits with its marks, so a kill loses one batch."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing

from sqlalchemy import insert, or_, select, update

from control.base.db import Database
from control.base.locks import Busy
from control.core.engines import Engines
from control.core.transaction import Tx
from control.recovery.scans import checking, findings, records, service
from control.recovery.scans.models import ScanRow, marks, scans
from control.recovery.tenant_store import TenantStore
from control.rules.fences.models import erasures, steps
from control.rules.policy.rulings import Policy
from erase.verdict import Status
from stores.contract import Record, StoreError

BATCH_RECORDS, BATCH_CHARACTERS = 500, 1_000_000
PASSED_OVER = 0.05  # what a record costs of the rate if it is only read, not checked
LOCK_WAIT_SECONDS = 5


class ScanRun:
    def __init__(self, store: TenantStore, scan_id: str, engines: Engines, data: Database) -> None:
        self._store, self._id, self._is_exclusive = store, scan_id, store.is_exclusive
        self._data, self._no_tenant, self._saw_text = data, 0, False
        with store.write() as tx:
            self._policy, self._since = Policy.in_force(tx, engines), tx.now
            scan = service.row_of(tx, store.name, scan_id)
            if scan.status == "running" and scan.policy_revision != self._policy.revision:
                service.start_over(tx, scan, self._policy.revision)

    def run(self) -> None:
        """Returns early, with the scan still running, if it must stand aside."""
        failure = None
        try:
            with closing(self._store.stream(LOCK_WAIT_SECONDS)) as stream:
                if not self._read_to_the_end(stream):
                    return
        except Busy:
            return
        except StoreError as error:
            failure = str(error)
        if not failure and not self._saw_text:  # as with a wrong prefix, or tenant or text field
            failure = "no record of the tenant with any text was seen"
        with self._store.write() as tx:
            if self._still_due(tx):
                service.finish(tx, self._store.name, self._id, failure, self._no_tenant)

    def _read_to_the_end(self, stream: Iterator[Record]) -> bool:
        while not self._holds_up_an_erasure():
            with self._store.read() as tx:
                if not (scan := self._still_due(tx)):
                    break
            # Nobody else can be using an exclusive store, and they are waiting for it.
            rate, began = None if self._is_exclusive else scan.rate, time.monotonic()
            if not (batch := _next_batch(stream, min(BATCH_RECORDS, rate or BATCH_RECORDS))):
                return True
            if new := self._unchecked(batch):
                self._check(new)
            if rate:
                cost = len(new) + PASSED_OVER * (len(batch) - len(new))
                time.sleep(max(0, began + cost / rate - time.monotonic()))
        return False

    def _unchecked(self, batch: list[Record]) -> dict[bytes, Record]:
        owners = [records.whose(each, self._store.tenant, self._store.settings) for each in batch]
        own = [each for each, owner in zip(batch, owners, strict=True) if owner == "own"]
        self._no_tenant += owners.count("unknown")
        self._saw_text |= any(each.text for each in own)
        with self._store.read() as tx:
            new = {records.digest(tx.keys.index_key, self._id, each): each for each in own}
            marked = select(marks.c.digest).filter_by(scan_id=self._id)
            for digest in tx.db.scalars(marked.where(marks.c.digest.in_(list(new)))).all():
                del new[digest]
        return new

    def _check(self, new: dict[bytes, Record]) -> None:
        screen, has_sources = self._policy.screen, records.has_sources(self._store.settings)
        found = [(r, checking.check(screen, r, has_sources=has_sources)) for r in new.values()]
        with self._store.write() as tx:
            if scan := self._still_due(tx):
                counts = Counter[str](scan.counts)
                counts.update(records=len(new))
                for record, flaws in found:
                    counts.update(flaws.keys())
                    if flaws:
                        findings.keep(tx, self._id, record, flaws)
                mark = {"scan_id": self._id, "tenant_id": tx.tenant}
                tx.db.execute(insert(marks), [{**mark, "digest": each} for each in new])
                tx.db.execute(update(scans).filter_by(id=self._id).values(counts=counts))

    def _still_due(self, tx: Tx) -> ScanRow | None:
        """None if it has ended, or if an erasure has, as the stream may hold erased records."""
        scan = service.row_of(tx, self._store.name, self._id)
        ended = select(erasures.c.id).filter_by(tenant_id=tx.tenant, dry_run=False)
        ended = ended.where(erasures.c.finished_at > self._since).limit(1)
        return scan if scan.status == "running" and not tx.db.scalar(ended) else None

    def _holds_up_an_erasure(self) -> bool:
        """Of any tenant: an open reader blocks a purge, and its lock may be another store's too."""
        waiting = [steps.c.store == self._store.name]
        waiting += [erasures.c.opened_at > self._since] if self._is_exclusive else []
        cases = select(steps.c.store).join(erasures).where(erasures.c.status == Status.RUNNING)
        with self._data.read() as connection:
            return bool(connection.scalar(cases.where(or_(*waiting)).limit(1)))


def _next_batch(stream: Iterator[Record], most: int) -> list[Record]:
    batch, size = [], 0
    for record in stream:
        batch.append(record)
        size += len(record.text or "") + sum(map(len, record.strings))
        if len(batch) == most or size >= BATCH_CHARACTERS:
            break
    return batch
