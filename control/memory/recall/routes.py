from typing import Annotated

from fastapi import APIRouter, Header, Response
from starlette.concurrency import run_in_threadpool

from control.access.caller import Agent
from control.base.errors import not_found
from control.base.inputs import Identifier, Name
from control.memory.recall import log, ranking, serving
from control.memory.schemas.preconditions import entity_tag
from control.memory.schemas.recall import Logged, Lookup, Memory, Query, Recall

router = APIRouter(tags=["Memories"])

TraceId = Annotated[Identifier | None, Header(description="Names the turn, as `trace_id` does.")]


@router.post("/v1/recall")
async def recall(caller: Agent, body: Query) -> Recall:
    """Recall the subject's and the bank's shared memories that match the query, best first."""
    return await run_in_threadpool(
        serving.recall, caller, body, lambda view: ranking.search(view, caller.warden, body)
    )


@router.post("/v1/lookup")
def look_up(caller: Agent, body: Lookup) -> Recall:
    """Recall the memories that have a key or a label."""
    return serving.recall(caller, body, lambda view: ranking.look_up(view, body))


@router.get("/v1/memories/{memory_id}")
def get_memory(
    caller: Agent,
    memory_id: Name,
    response: Response,
    include_untrusted: bool = False,
    x_trace_id: TraceId = None,
) -> Memory:
    """Read one memory. Its ETag is for If-Match."""
    asked = caller.principal, memory_id, include_untrusted, x_trace_id
    if (memory := caller.commit(lambda tx: serving.one(tx, *asked))) is None:
        raise not_found("memory")
    response.headers["ETag"] = entity_tag(memory.revision)
    return memory


@router.put("/v1/recalls/{recall_id}/context")
def add_context(caller: Agent, recall_id: Name, body: log.FinalContext) -> Logged:
    """Log the context as the model got it, after the application's own compression."""
    return caller.commit(lambda tx: log.add_final_context(tx, caller.principal, recall_id, body))
