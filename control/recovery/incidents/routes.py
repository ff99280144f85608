from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from control.access.caller import TENANT, Caller, Ordering, PrivacyOrResponder, Responder, Root
from control.base import clock
from control.base.inputs import Input, Name
from control.base.paging import Page
from control.core.audit_log import archive
from control.recovery import incident_cases
from control.recovery.incidents import markdown, report, service, store_evidence
from control.recovery.incidents.report import IncidentReport
from control.recovery.incidents.schemas import (
    Incident,
    IncidentRollback,
    NewIncident,
    OpenedIncident,
)
from control.recovery.rollbacks import service as rollbacks
from control.recovery.rollbacks.schemas import Rollback
from control.recovery.store_snapshots import moving
from control.recovery.taint import radius, spread
from control.recovery.taint.radius import BlastRadius, Sizing
from control.recovery.taint.routes import record_sizing

router = APIRouter(tags=["Incidents"])
ALL = f"{TENANT}/incidents"
ONE = ALL + "/{incident_id}"


class OfTenant(Input):
    tenant: Name
    id: Name


class Several(Input):
    incidents: list[OfTenant] = Field(min_length=1, max_length=100)


@router.post(ALL, status_code=201)
def open_incident(caller: Responder, body: NewIncident) -> OpenedIncident:
    """Contain an origin, take a snapshot of the banks that it reached, and hold the evidence."""
    with caller.write() as tx:
        opened = service.open_incident(tx, body, caller.stores)
        moving.order(tx, caller.warden.config.settings, opened.switch, body.quarantine)
    opened.stores = store_evidence.preserve(caller, opened, body.hold_days)
    return opened


@router.get(ALL)
def list_incidents(caller: PrivacyOrResponder, cursor: Ordering) -> Page[Incident]:
    """List the incidents, closed ones included."""
    with caller.read() as tx:
        return service.listing(tx, cursor)


@router.get(ONE)
def get_incident(caller: PrivacyOrResponder, incident_id: Name) -> Incident:
    """Read an incident, with the state of its switches and its hold."""
    with caller.read() as tx:
        return service.present(tx, incident_cases.load(tx, incident_id))


@router.get(f"{ONE}/blast-radius")
def size_incident(
    caller: Responder, incident_id: Name, sizing: Annotated[Sizing, Query()]
) -> BlastRadius:
    """What is tainted, who was served it, and what cannot be known. The read is audited."""
    with caller.read() as tx:
        taint = spread.follow(tx, incident_cases.load(tx, incident_id).bad_writes(tx))
        found = radius.measure(tx, taint, sizing, caller.stores)
    return record_sizing(caller, found, incident=incident_id)


@router.post(f"{ONE}/rollbacks")
def roll_back_incident(
    caller: Responder, incident_id: Name, body: IncidentRollback | None = None
) -> Rollback:
    """Undo the tainted writes in every bank, and bring back what they overwrote."""
    asked = body or IncidentRollback()
    return rollbacks.carry_out(caller, asked, lambda tx: service.rollback(tx, incident_id, asked))


@router.post(f"{ONE}/close")
def close_incident(caller: Responder, incident_id: Name) -> Incident:
    """Mark an incident as closed. Its switches and its hold stay as they are."""
    with caller.write() as tx:
        return service.close(tx, incident_id)


@router.get(f"{ONE}/report")
def report_incident(caller: PrivacyOrResponder, incident_id: Name) -> IncidentReport:
    """The timeline and the counts, with audit proofs. It holds no memory text."""
    return _report([(caller, incident_id)])


@router.post("/v1/incident-reports")
def report_incidents(root: Root, body: Several) -> IncidentReport:
    """One report on the incidents of several tenants."""
    callers = [(Caller(root.warden, root.principal, i.tenant), i.id) for i in body.incidents]
    return _report(callers)


def _report(incidents: list[tuple[Caller, str]]) -> IncidentReport:
    parts = []
    for caller, incident_id in incidents:
        key = caller.warden.signing_key
        work = partial(report.of_incident, incident_id=incident_id, stores=caller.stores, key=key)
        parts.append(archive.writing(caller.write, work))
    return IncidentReport(made_at=clock.now(), tenants=parts, markdown=markdown.render(parts))
