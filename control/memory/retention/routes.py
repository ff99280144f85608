from fastapi import APIRouter
from pydantic import Field

from control.access.caller import TENANT, AnyOperator, Privacy
from control.memory.retention import changing, schedule
from control.memory.retention.rules import Retention

router = APIRouter(prefix=TENANT, tags=["Retention"])


class SavedRetention(Retention):
    ending: int = Field(description="How many revisions these rules ended at once.")


@router.get("/retention")
def get_retention(caller: AnyOperator) -> Retention:
    """Read the retention rules."""
    with caller.read() as tx:
        return schedule.current(tx)


@router.put("/retention")
def set_retention(caller: Privacy, body: Retention) -> SavedRetention:
    """Replace the retention rules. They apply to stored memories too; what they end is lost."""
    with changing.alone(caller.warden, caller.tenant):
        with caller.write() as tx:
            changing.begin(tx, body)
        ending = changing.finish(caller.warden, caller.tenant, caller.principal.actor)
    return SavedRetention(**dict(body), ending=ending)
