from fastapi import APIRouter, Response

from control.http.access import Agent
from control.inputs import Name
from control.memories.preconditions import entity_tag
from control.recall import ranking, serving
from control.recall.schemas import Lookup, Memory, Query, Recall

router = APIRouter(tags=["Memories"])


@router.post("/v1/recall")
def recall(caller: Agent, body: Query) -> Recall:
    """Recall the subject's and the bank's shared memories that match the query, best first."""
    return serving.recall(caller, body, lambda view: ranking.search(view, caller.warden, body))


@router.post("/v1/lookup")
def look_up(caller: Agent, body: Lookup) -> Recall:
    """Recall the memories that have a key or a label."""
    return serving.recall(caller, body, lambda view: ranking.look_up(view, body))


@router.get("/v1/memories/{memory_id}")
def get_memory(
    caller: Agent, memory_id: Name, response: Response, include_untrusted: bool = False
) -> Memory:
    """Read one memory. Its ETag is for If-Match."""
    with caller.write() as tx:
        memory = serving.one(tx, caller.principal, memory_id, include_untrusted)
    response.headers["ETag"] = entity_tag(memory.revision)
    return memory
