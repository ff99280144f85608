from fastapi import APIRouter

from control.access.caller import TENANT, AnyOperator, Paging, Privacy
from control.base.inputs import Name
from control.base.paging import Page
from control.rules.purposes import consent, service
from control.rules.purposes.consent import PastConsent, Whose
from control.rules.purposes.service import Declaration, Purpose

router = APIRouter(prefix=TENANT, tags=["Purposes and consent"])


@router.put("/purposes/{name}")
def declare_purpose(caller: Privacy, name: Name, body: Declaration) -> Purpose:
    """Declare a purpose, or change its lawful basis or its training agreement."""
    with caller.write() as tx:
        return service.declare(tx, service.resolve(tx, name, body))


@router.delete("/purposes/{name}", status_code=204)
def retract_purpose(caller: Privacy, name: Name) -> None:
    """Stop all use for a purpose. Its memories are kept, and return if it is declared again."""
    with caller.write() as tx:
        service.retract(tx, name)


@router.get("/purposes")
def list_purposes(caller: AnyOperator, cursor: Paging) -> Page[Purpose]:
    """List the declared purposes."""
    with caller.read() as tx:
        return service.listing(tx, cursor)


@router.post("/consents/history")
def list_consents(caller: Privacy, body: Whose, cursor: Paging) -> Page[PastConsent]:
    """List a subject's grants and withdrawals, oldest first."""
    with caller.read() as tx:
        return consent.history(tx, body, cursor)
