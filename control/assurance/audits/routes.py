from typing import Annotated

from fastapi import APIRouter, Query

from control.access.caller import (
    TENANT,
    Admin,
    AnyOperator,
    Ordering,
    PrivacyOrAuditor,
    PrivacyOrResponder,
)
from control.assurance.audits import findings, health, service
from control.assurance.audits.health import StoreHealth
from control.assurance.audits.schemas import Acceptance, AuditFinding, FindingFilter, NewRun, Run
from control.base.inputs import Name
from control.base.paging import Page

router = APIRouter(prefix=f"{TENANT}/audit", tags=["Audits"])


@router.post("/runs", status_code=202)
def start_audit(caller: PrivacyOrAuditor, body: NewRun) -> Run:
    """Start an audit. Data of an erased person that has come back is erased again."""
    with caller.write() as tx:
        return service.open_run(tx, body.checks)


@router.get("/runs")
def list_audit_runs(caller: AnyOperator, cursor: Ordering) -> Page[Run]:
    """List the tenant's audits, oldest first."""
    with caller.read() as tx:
        return service.list_runs(tx, cursor)


@router.get("/runs/{run_id}")
def get_audit_run(caller: AnyOperator, run_id: Name) -> Run:
    """Follow an audit. Once it has finished, it gives the outcome of each check."""
    with caller.read() as tx:
        return service.get(tx, run_id)


@router.get("/findings")
def list_findings(
    caller: AnyOperator, wanted: Annotated[FindingFilter, Query()]
) -> Page[AuditFinding]:
    """List what audits have found, oldest first."""
    with caller.read() as tx:
        return service.list_findings(tx, wanted)


@router.get("/findings/{finding_id}")
def get_finding(caller: AnyOperator, finding_id: Name) -> AuditFinding:
    """Get a finding with its evidence and its remedy."""
    with caller.read() as tx:
        return findings.get(tx, finding_id)


@router.post("/findings/{finding_id}/acknowledge")
def acknowledge_finding(caller: PrivacyOrResponder, finding_id: Name) -> AuditFinding:
    """Record that someone is dealing with a finding. It still counts against each run."""
    with caller.write() as tx:
        return findings.acknowledge(tx, finding_id)


@router.post("/findings/{finding_id}/accept")
def accept_finding(caller: Admin, finding_id: Name, body: Acceptance) -> AuditFinding:
    """Accept a finding as it is. It stays listed, and counts again if it gets worse."""
    with caller.write() as tx:
        return findings.accept(tx, finding_id, body)


@router.get("/stores")
def list_store_health(caller: AnyOperator) -> Page[StoreHealth]:
    """List the attached stores, each with what the audits last saw of it. No store is visited."""
    with caller.read() as tx:
        return Page(items=health.of_stores(tx, caller.warden.config.settings), next=None)
