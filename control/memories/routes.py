import time
from collections.abc import Iterator
from typing import Annotated

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field, SkipValidation, ValidationError

from control.errors import Problem, describe, invalid
from control.http.access import TENANT, Agent, AnyOperator, Paging, Responder
from control.http.problems import ProblemBody
from control.inputs import Input, Name
from control.ledger import banks
from control.memories import inspection
from control.memories.schemas import Revision, Write, Written
from control.memories.writing import write_memory
from control.paging import Page
from policies.gate import shipped_gate

router = APIRouter(tags=["Memories"])

# A transaction holds up other writers, so a batch of much text commits in parts and lets them in.
BATCH_PART_CHARACTERS = 250_000
BATCH_PAUSE_SECONDS = 0.1


class Batch(Input):
    # Each is validated by itself, so that one bad item does not refuse the rest.
    items: list[Annotated[Write, SkipValidation]] = Field(max_length=1000)


class BatchAnswer(BaseModel):
    items: list[Written | ProblemBody]


@router.post(
    "/v1/memories",
    status_code=201,
    responses={200: {"model": Written, "description": "This very write was stored already."}},
)
def remember(caller: Agent, body: Write, response: Response) -> Written:
    """Write a memory through the gate. A refused write answers 403."""
    policy = shipped_gate()
    with caller.write() as tx:
        result = write_memory(tx, policy, caller.principal, body)
    if isinstance(result, Problem):
        raise result
    response.status_code = result.status
    return result


@router.post("/v1/memories/batch")
def remember_many(caller: Agent, body: Batch) -> BatchAnswer:
    """Write memories in order. Each item is answered with its own status."""
    policy, results = shipped_gate(), list[Written | Problem]()
    for part in _parts([_validated(item) for item in body.items]):
        if results:
            time.sleep(BATCH_PAUSE_SECONDS)
        with caller.write() as tx:
            results += [
                write_memory(tx, policy, caller.principal, each)
                if isinstance(each, Write)
                else each
                for each in part
            ]
    return BatchAnswer(items=[r if isinstance(r, Written) else ProblemBody.of(r) for r in results])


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


def _parts(writes: list[Write | Problem]) -> Iterator[list[Write | Problem]]:
    start = size = 0
    for end, write in enumerate(writes, 1):
        size += len(write.text) if isinstance(write, Write) else 0
        if size >= BATCH_PART_CHARACTERS or end == len(writes):
            yield writes[start:end]
            start, size = end, 0


def _validated(item: object) -> Write | Problem:
    try:
        return Write.model_validate(item)
    except ValidationError as error:
        return invalid(describe(error.errors()))
