from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from control.access.caller import TENANT, Responder
from control.base.inputs import Name
from control.base.paging import Cursor, Page
from control.core import long_work
from control.memory.gate.checking import GateFinding
from control.memory.indexes import dense
from control.memory.quarantine import service
from control.memory.quarantine.service import Reviewed, Waiting
from control.rules.policy.rulings import Policy

router = APIRouter(prefix=f"{TENANT}/quarantine", tags=["Gate"])


class QueuePage(Cursor):
    bank: Name | None = None
    findings: bool = Field(False, description="Run the detector in force over each text.")


@router.get("")
def list_quarantine(caller: Responder, page: Annotated[QueuePage, Query()]) -> Page[Waiting]:
    """List what waits for review, oldest first, with its text. The read is audited."""
    with caller.write() as tx:
        listed = service.listing(tx, page.bank, page)
        policy = Policy.in_force(tx, caller.warden.engines) if page.findings else None
    if policy:  # outside the lock, as the detector takes time
        for each in listed.items:
            each.findings = [
                GateFinding(**vars(f)) for f in policy.screen.instructions_in(each.text)
            ]
    return listed


@router.post("/{memory_id}/release")
def release_memory(caller: Responder, memory_id: Name) -> Reviewed:
    """Vouch for a quarantined memory. It becomes active and trusted, as it was written."""
    # A rollback that is under way has planned to undo the write, and would not see its release.
    with long_work.alone(caller.warden, caller.tenant, "history"), caller.write() as tx:
        reviewed, revision_id = service.release(tx, memory_id)
    dense.embed(caller.warden, caller.tenant, [revision_id])
    return reviewed


@router.post("/{memory_id}/reject")
def reject_memory(caller: Responder, memory_id: Name) -> Reviewed:
    """End a quarantined memory and all that derives from it. The next sweep deletes them."""
    with caller.write() as tx:
        return service.reject(tx, memory_id)
