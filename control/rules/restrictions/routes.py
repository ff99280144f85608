from fastapi import APIRouter
from pydantic import Field

from control.access.caller import TENANT, Paging, Privacy, PrivacyOrAuditor
from control.base.errors import invalid
from control.base.inputs import Day, Input, Name
from control.base.paging import Page
from control.rules.restrictions import service
from control.rules.restrictions.service import Restriction

router = APIRouter(prefix=f"{TENANT}/restrictions", tags=["Requests"])


class Lifting(Input):
    told: Day = Field(description="When the person was told, which must come first.")


@router.get("")
def list_restrictions(caller: PrivacyOrAuditor, cursor: Paging) -> Page[Restriction]:
    """List the restrictions in force."""
    with caller.read() as tx:
        return service.listing(tx, cursor)


@router.post("/{request_id}/lifting", status_code=204)
def lift_restriction(caller: Privacy, request_id: Name, body: Lifting) -> None:
    """Let agents use the subject's memories again."""
    with caller.write() as tx:
        if (body.told - tx.now.date()).days > 1:
            raise invalid("told: the person must be told before a restriction is lifted")
        service.lift(tx, request_id, body.told)
