from typing import Annotated

from fastapi import APIRouter, Query

from control.access.caller import TENANT, Responder, ResponderOrAuditor
from control.base.inputs import Name
from control.base.paging import Page
from control.recovery.rollbacks import service
from control.recovery.rollbacks.schemas import (
    NewRollback,
    PastRollback,
    Planning,
    Rollback,
    RollbackFilter,
)

router = APIRouter(prefix=TENANT, tags=["Incidents"])


@router.post("/banks/{bank}/rollbacks")
def roll_back(caller: Responder, bank: Name, body: NewRollback) -> Rollback:
    """Return the bank to a snapshot, or undo one origin's writes and what derives from them."""
    return service.carry_out(caller, body, lambda tx: service.of_bank(tx, bank, body))


@router.get("/rollbacks")
def list_rollbacks(
    caller: ResponderOrAuditor, wanted: Annotated[RollbackFilter, Query()]
) -> Page[PastRollback]:
    """List the rollbacks of governed memory that were applied."""
    with caller.read() as tx:
        return service.listing(tx, wanted)


@router.post("/rollbacks/{rollback_id}/undo")
def undo_rollback(caller: Responder, rollback_id: Name, body: Planning | None = None) -> Rollback:
    """Reverse a rollback in every bank, and keep what was written since."""
    return service.carry_out(
        caller, body or Planning(), lambda tx: service.undoing(tx, rollback_id)
    )
