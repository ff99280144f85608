from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from control.http.access import TENANT, Paging, Responder, ResponderOrAuditor
from control.inputs import Name
from control.paging import Cursor, Page
from control.snapshots import diff, service
from control.snapshots.diff import Difference
from control.snapshots.service import NewSnapshot, Snapshot

router = APIRouter(prefix=TENANT + "/banks/{bank}", tags=["Incidents"])


class Span(Cursor):
    start: Name = Field(alias="from", description="A snapshot's id.")
    to: Name | None = Field(None, description="A snapshot's id. Without one, up to now.")


@router.post("/snapshots", status_code=201)
def take_snapshot(caller: Responder, bank: Name, body: NewSnapshot | None = None) -> Snapshot:
    """Mark the bank's present position. It costs the same at any size."""
    with caller.write() as tx:
        return service.take(tx, bank, body.name if body else None)


@router.get("/snapshots")
def list_snapshots(caller: ResponderOrAuditor, bank: Name, cursor: Paging) -> Page[Snapshot]:
    """List the bank's snapshots, oldest first."""
    with caller.read() as tx:
        return service.listing(tx, bank, cursor)


@router.get("/diff")
def diff_bank(
    caller: ResponderOrAuditor, bank: Name, span: Annotated[Span, Query()]
) -> Page[Difference]:
    """List the memories that differ between two snapshots, or between one and now."""
    with caller.read() as tx:
        start = service.position_of(tx, bank, span.start)
        end = service.position_of(tx, bank, span.to) if span.to else tx.log.size
        return diff.between(tx, bank, start, end, span)
