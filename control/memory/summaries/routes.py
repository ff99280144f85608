from fastapi import APIRouter, Response
from pydantic import Field

from control.access.caller import Agent
from control.access.http.headers import IdempotencyKey, IfMatch
from control.base.inputs import Identifier, Label, Tag, Text
from control.memory.memories import intake
from control.memory.memories.drafts import Submission
from control.memory.memories.retries import Retry
from control.memory.memories.routes import DUPLICATE, answer
from control.memory.recall import serving
from control.memory.schemas.memories import MemoryLabel, Scoped, Source, Write, Written
from control.memory.schemas.recall import Recall
from control.memory.summaries.candidates import SUMMARY, Candidates, uncovered

router = APIRouter(prefix="/v1/summaries", tags=["Memories"])


class Summary(Scoped):
    text: Text
    parents: list[Label] = Field(min_length=1, max_length=1000)
    category: Tag | None = None
    key: Identifier | None = None
    labels: list[MemoryLabel] | None = Field(None, max_length=100)
    trace_id: Identifier | None = None


@router.post("/candidates")
def summary_candidates(caller: Agent, body: Candidates) -> Recall:
    """The subject's own memories that no summary covers yet, oldest first."""
    return serving.recall(caller, body, lambda view: uncovered(view, body), is_use=False)


@router.post("", status_code=201, responses=DUPLICATE)
def write_summary(
    caller: Agent, body: Summary, response: Response, key: IdempotencyKey, if_match: IfMatch = None
) -> Written:
    """Write a memory of type `summary` with the agent as its source. It has its parents' trust."""
    source = Source(kind="agent", id=caller.principal.actor.name)
    submission = Submission(Write(**dict(body), source=source, type=SUMMARY), if_match=if_match)
    return answer(response, intake.take_one(caller, submission, Retry.of(key, SUMMARY, body)))
