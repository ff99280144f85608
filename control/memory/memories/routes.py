from typing import Annotated, Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field, SkipValidation
from starlette.concurrency import run_in_threadpool

from control.access.caller import TENANT, Agent, AnyOperator, Paging, Responder
from control.access.http.headers import IdempotencyKey, IfMatch
from control.access.http.problems import ProblemBody
from control.base.inputs import Input, Name
from control.base.paging import Page
from control.core.revisions import banks
from control.memory.memories import editing, inspection, intake
from control.memory.memories.drafts import Submission
from control.memory.memories.retries import Retry
from control.memory.schemas.memories import Revision, Statement, Write, Written
from control.memory.schemas.preconditions import entity_tag

router = APIRouter(tags=["Memories"])

DUPLICATE: dict[int | str, dict[str, Any]] = {
    200: {"model": Written, "description": "The memory was there already."}
}


class MemoryBatch(Input):
    # Each is validated by itself, so that one bad item does not refuse the rest.
    items: list[Annotated[Write, SkipValidation]] = Field(max_length=1000)


class BatchAnswer(BaseModel):
    items: list[Written | ProblemBody]


def answer(response: Response, written: Written) -> Written:
    response.status_code = written.status
    response.headers["ETag"] = entity_tag(written.revision)
    return written


@router.post("/v1/memories", status_code=201, responses=DUPLICATE)
async def remember(
    caller: Agent, body: Write, response: Response, key: IdempotencyKey, if_match: IfMatch = None
) -> Written:
    """Write a memory through the gate. A refused write answers 403."""
    submission, retry = Submission(body, if_match=if_match), Retry.of(key, "write", body)
    # FastAPI would change threads once more for a plain function, to check its answer.
    return answer(response, await run_in_threadpool(intake.take_one, caller, submission, retry))


@router.post("/v1/memories/batch")
def remember_many(caller: Agent, body: MemoryBatch, key: IdempotencyKey) -> BatchAnswer:
    """Write memories in order. Each item is answered with its own status."""
    items = [intake.validated(item) for item in body.items]
    results = intake.take(caller, items, Retry.of(key, "batch", body.items))
    return BatchAnswer(items=[r if isinstance(r, Written) else ProblemBody.of(r) for r in results])


@router.put("/v1/memories/{memory_id}")
def update_memory(
    caller: Agent,
    memory_id: Name,
    body: Statement,
    response: Response,
    key: IdempotencyKey,
    if_match: IfMatch = None,
) -> Written:
    """Write a new revision of a memory through the gate."""
    with caller.read() as tx:
        submission = editing.as_submission(tx, caller.principal, memory_id, body, if_match)
    written = intake.take_one(caller, submission, Retry.of(key, "update", memory_id, body))
    return answer(response, written.model_copy(update={"status": 200}))


@router.delete("/v1/memories/{memory_id}", status_code=204)
def forget_memory(
    caller: Agent, memory_id: Name, key: IdempotencyKey, if_match: IfMatch = None
) -> None:
    """Hide a memory and all that derives from it now, and delete them after a grace period."""
    retry = Retry.of(key, "forget", memory_id)
    with caller.write() as tx:
        editing.forget(tx, caller.principal, memory_id, if_match, retry)


@router.get(TENANT + "/memories/{memory_id}/revisions")
def list_revisions(caller: Responder, memory_id: Name, cursor: Paging) -> Page[Revision]:
    """Read a memory's revisions with their text and provenance. The read is audited."""
    with caller.write() as tx:
        return inspection.history(tx, memory_id, cursor)


@router.get(f"{TENANT}/banks")
def list_banks(caller: AnyOperator, cursor: Paging) -> Page[banks.Bank]:
    """List the tenant's banks."""
    with caller.read() as tx:
        return banks.listing(tx, cursor)
