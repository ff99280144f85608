"""A scan's state: started, followed, ended. Only a store's latest scan keeps its findings."""

from sqlalchemy import delete, insert, select, update

from control.base.errors import Problem, not_found
from control.base.ids import new_id
from control.base.paging import Cursor, Page, page_of
from control.base.rows import fetch
from control.core import queue
from control.core.transaction import Tx
from control.recovery.scans.models import ScanRow, findings, marks, scans
from control.recovery.scans.schemas import NewScan, Scan, ScanCounts, Status

_FOUND = ("instruction", "secret", "pii", "no_owner", "no_source")
_UNCHECKED = {
    "unreadable": "are binary or too large, and were not read",
    "no_tenant": "name no tenant, and were not checked",
}


def start(tx: Tx, store: str, request: NewScan, *, has_sources: bool) -> Scan:
    """Or joins the scan that is running, at the new rate."""
    here = select(scans.c.id).filter_by(tenant_id=tx.tenant, store=store)
    if scan_id := tx.db.scalar(here.filter_by(status="running")):
        tx.db.execute(update(scans).filter_by(id=scan_id).values(rate=request.rate))
    else:
        tx.db.execute(delete(findings).where(findings.c.scan_id.in_(here)))
        scan_id = new_id("scan")
        row = {"id": scan_id, "tenant_id": tx.tenant, "store": store, "status": "running"}
        counts = {"no_source": 0} if has_sources else {}
        tx.db.execute(
            insert(scans).values(**row, rate=request.rate, counts=counts, started_at=tx.now)
        )
        queue.wake(tx.db, "scan", scan_id)
    tx.record("scan.started", id=scan_id, store=store, rate=request.rate)
    return present(row_of(tx, store, scan_id))


def start_over(tx: Tx, scan: ScanRow, policy_revision: str) -> None:
    """Findings under one set of rules say nothing of another."""
    for table in (marks, findings):
        tx.db.execute(delete(table).filter_by(scan_id=scan.id))
    fresh = {"counts": dict.fromkeys(scan.counts, 0), "policy_revision": policy_revision}
    tx.db.execute(update(scans).filter_by(id=scan.id).values(fresh))


def finish(tx: Tx, store: str, scan_id: str, failure: str | None, no_tenant: int) -> None:
    scan = row_of(tx, store, scan_id)
    counts = scan.counts | {"no_tenant": no_tenant}
    if failure or any(map(counts.get, _UNCHECKED)):
        _end(tx, scan, "unchecked", counts, failure)
    else:
        _end(tx, scan, "found" if any(map(counts.get, _FOUND)) else "clean", counts)


def cancel(tx: Tx, store: str, scan_id: str) -> Scan:
    scan = row_of(tx, store, scan_id)
    _end(tx, scan, "cancelled", scan.counts, "the scan was cancelled")
    return present(row_of(tx, store, scan_id))


def listing(tx: Tx, store: str, cursor: Cursor) -> Page[Scan]:
    query = select(scans).filter_by(tenant_id=tx.tenant, store=store)
    return page_of(tx.db, query, scans.c.id, cursor, present)


def row_of(tx: Tx, store: str, scan_id: str) -> ScanRow:
    query = select(scans).filter_by(tenant_id=tx.tenant, store=store, id=scan_id)
    if row := fetch(tx.db, ScanRow, query).first():
        return row
    raise not_found("scan")


def require_latest(tx: Tx, store: str, scan_id: str) -> None:
    later = select(scans.c.id).filter_by(tenant_id=tx.tenant, store=store)
    if tx.db.scalar(later.where(scans.c.id > row_of(tx, store, scan_id).id).limit(1)):
        raise Problem(410, "gone", "A later scan of the store has replaced these findings.")


def present(row: ScanRow) -> Scan:
    details = [f"The store was not checked whole: {row.failure}."] if row.failure else []
    details += [
        f"{count:,} record(s) {flaw}."
        for kind, flaw in _UNCHECKED.items()
        if (count := row.counts.get(kind))
    ]
    counts = ScanCounts(**{"no_source": None, **row.counts})
    return Scan(**{**row._asdict(), "counts": counts}, detail=" ".join(details))


def _end(
    tx: Tx, scan: ScanRow, status: Status, counts: dict[str, int], failure: str | None = None
) -> None:
    if scan.status == "running":
        ended = {"status": status, "counts": counts, "failure": failure, "finished_at": tx.now}
        tx.db.execute(update(scans).filter_by(id=scan.id).values(ended))
        tx.db.execute(delete(marks).filter_by(scan_id=scan.id))
        tx.record("scan.ended", id=scan.id, store=scan.store, status=status, counts=counts)
