from fastapi import APIRouter

from control.http.access import TENANT, Responder
from control.inputs import Name
from control.rollbacks import service
from control.rollbacks.schemas import NewRollback, Rollback

router = APIRouter(prefix=TENANT + "/banks/{bank}/rollbacks", tags=["Incidents"])


@router.post("")
def roll_back(caller: Responder, bank: Name, body: NewRollback) -> Rollback:
    """Return the bank to a snapshot, or undo one origin's writes and what derives from them."""
    with caller.write() as tx:
        return service.roll_back(tx, bank, body)
