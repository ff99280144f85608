from typing import Annotated

from fastapi import APIRouter, Query

from control.access.caller import TENANT, AnyOperator, Paging, PrivacyOrResponder, Responder
from control.base.inputs import Name
from control.base.paging import Page
from control.recovery.scans import findings, records, searching, service
from control.recovery.scans.schemas import (
    FindingCursor,
    Matches,
    NewScan,
    Scan,
    ScanFinding,
    ScanSearch,
)
from control.recovery.tenant_store import TenantStore

router = APIRouter(prefix=TENANT + "/stores/{store}", tags=["Attached stores"])


@router.post("/scans", status_code=202)
def start_scan(caller: PrivacyOrResponder, store: Name, body: NewScan) -> Scan:
    """Run the tenant's gate over what a store holds, or join the scan that is running.

    Nothing in the store is changed. A new scan replaces the findings of the last.
    """
    settings = TenantStore.of(caller, store).settings
    with caller.write() as tx:
        return service.start(tx, store, body, has_sources=records.has_sources(settings))


@router.get("/scans")
def list_scans(caller: AnyOperator, store: Name, cursor: Paging) -> Page[Scan]:
    """List a store's scans with their counts, oldest first."""
    with caller.read() as tx:
        return service.listing(tx, store, cursor)


@router.get("/scans/{scan_id}")
def get_scan(caller: AnyOperator, store: Name, scan_id: Name) -> Scan:
    """Follow a scan."""
    with caller.read() as tx:
        return service.present(service.row_of(tx, store, scan_id))


@router.post("/scans/{scan_id}/cancel")
def cancel_scan(caller: PrivacyOrResponder, store: Name, scan_id: Name) -> Scan:
    """Stop a running scan. What it has found is kept."""
    with caller.write() as tx:
        return service.cancel(tx, store, scan_id)


@router.get("/scans/{scan_id}/findings")
def list_scan_findings(
    caller: AnyOperator, store: Name, scan_id: Name, cursor: Annotated[FindingCursor, Query()]
) -> Page[ScanFinding]:
    """List what a store's latest scan has found, by record and kind."""
    with caller.read() as tx:
        service.require_latest(tx, store, scan_id)
        return findings.listing(tx, scan_id, cursor, with_ids=caller.principal.role != "auditor")


@router.post("/find")
def find_in_store(caller: Responder, store: Name, body: ScanSearch) -> Matches:
    """Search a store's records by phrase and source. The search is audited, but not its words."""
    return TenantStore.of(caller, store).run(searching.search, body)
