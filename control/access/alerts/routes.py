from typing import Annotated

from fastapi import APIRouter, Query

from control.access.alerts import service
from control.access.alerts.schemas import Alert, AlertFilter
from control.access.caller import TENANT, Responder, ResponderOrAuditor
from control.base.inputs import Name
from control.base.paging import Page

router = APIRouter(prefix=f"{TENANT}/alerts", tags=["Incidents"])


@router.get("")
def list_alerts(caller: ResponderOrAuditor, wanted: Annotated[AlertFilter, Query()]) -> Page[Alert]:
    """List the tenant's alerts, oldest first."""
    with caller.read() as tx:
        return service.listing(tx, wanted)


@router.post("/{alert_id}/acknowledge")
def acknowledge_alert(caller: Responder, alert_id: Name) -> Alert:
    """Record that someone has seen an alert."""
    with caller.write() as tx:
        return service.acknowledge(tx, alert_id)
