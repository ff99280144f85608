"""Keeps findings. A record's id may name its owner, so it is sealed under the owner's key."""

from typing import Protocol

from sqlalchemy import insert, select

from control.base.inert import sendable
from control.base.paging import Page, page_of
from control.core.keys.cipher import Context
from control.core.transaction import Tx
from control.recovery.scans.checking import Flaws
from control.recovery.scans.models import findings
from control.recovery.scans.records import bare, is_blank
from control.recovery.scans.schemas import FindingCursor, Kind, ScanFinding
from control.rules.fences import fences
from stores.contract import Record


class _Found(Protocol):
    kind: Kind
    types: list[str]
    key_id: int | None
    sealed: bytes | None
    fenced: bool


def keep(tx: Tx, scan_id: str, record: Record, flaws: Flaws) -> None:
    """Needs the tenant's lock, so that no fence goes up before a key is made."""
    key_id, sealed = _seal(tx, scan_id, record)
    row = {"scan_id": scan_id, "tenant_id": tx.tenant, "key_id": key_id, "sealed": sealed}
    rows = [{**row, "kind": kind, "types": sorted(types)} for kind, types in flaws.items()]
    tx.db.execute(insert(findings), rows)


def listing(tx: Tx, scan_id: str, cursor: FindingCursor, *, with_ids: bool) -> Page[ScanFinding]:
    def record_of(row: _Found) -> str | None:
        if not with_ids or row.sealed is None or row.fenced:
            return None
        if row.key_id is None:
            return tx.keys.index_key.unseal(row.sealed, _context(scan_id)).decode()
        key = tx.keys.by_ids([row.key_id]).get(row.key_id)
        return key.unseal(row.sealed, _context(scan_id)).decode() if key else None

    def present(row: _Found) -> ScanFinding:
        return ScanFinding(record=record_of(row), kind=row.kind, types=row.types)

    query = select(findings, fences.surround(findings.c.key_id).label("fenced"))
    query = query.where(findings.c.scan_id == scan_id)
    if cursor.kind:
        query = query.where(findings.c.kind == cursor.kind)
    return page_of(tx.db, query, findings.c.id, cursor, present)


def _seal(tx: Tx, scan_id: str, record: Record) -> tuple[int | None, bytes | None]:
    plain, subject = sendable(record.id).encode(), sendable(record.subject or "")
    if is_blank(bare(subject)):
        return None, tx.keys.index_key.seal(plain, _context(scan_id))
    if fences.is_fenced(tx, subject):
        return None, None
    owner = tx.keys.subject_key(subject)
    return owner.id, owner.key.seal(plain, _context(scan_id))


def _context(scan_id: str) -> Context:
    return ("scan finding", scan_id)
