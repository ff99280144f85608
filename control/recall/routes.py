from fastapi import APIRouter

from control.alerts import hooks as alerts
from control.http.access import Agent
from control.recall import service
from control.recall.schemas import Query, Recall

router = APIRouter(tags=["Memories"])


@router.post("/v1/recall")
def recall(caller: Agent, body: Query) -> Recall:
    """Recall the subject's and the bank's shared memories that match the query, best first."""
    with caller.read() as tx:
        scores = service.rank(tx, caller.principal, body)
    with caller.write() as tx:
        alerts.asked_about(tx, caller.principal, body.subject)
        return service.serve(tx, body, scores)
