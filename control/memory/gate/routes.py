from functools import partial

from fastapi import APIRouter, Response

from control.access.caller import Agent
from control.access.http.headers import IdempotencyKey, IfMatch
from control.core.warden import USUAL_COST
from control.memory.gate import actions, checking
from control.memory.gate.actions import Action, Verdict
from control.memory.gate.checking import Checked
from control.memory.gate.filtering import COST_OF_AN_ITEM, Filter, Filtered, filter_items
from control.memory.memories import intake
from control.memory.memories.drafts import Submission
from control.memory.memories.retries import Retry
from control.memory.memories.routes import DUPLICATE, answer
from control.memory.schemas.memories import Write, Written
from control.rules.policy import rulings

router = APIRouter(prefix="/v1/gate", tags=["Gate"])


@router.post("/check")
def check_write(caller: Agent, body: Write) -> Checked:
    """Say what would become of a write, and what was found in it. Nothing is stored."""
    return checking.check(caller, body)


@router.post("/admit", status_code=201, responses=DUPLICATE)
def admit(
    caller: Agent, body: Write, response: Response, key: IdempotencyKey, if_match: IfMatch = None
) -> Written:
    """Gate a write that your own store will hold. Store the `text` answered, with its `id`."""
    submission = Submission(body, external=True, if_match=if_match)
    return answer(response, intake.take_one(caller, submission, Retry.of(key, "admit", body)))


@router.post("/filter")
def filter_memories(caller: Agent, body: Filter) -> Filtered:
    """Keep those of your own store's results that the agent may see now."""
    return filter_items(caller, body)


@router.post("/action")
def check_action(caller: Agent, body: Action) -> Verdict:
    """Say whether these memories may justify a tool call by this identity."""
    work = partial(actions.check, agent=caller.principal, action=body)
    return rulings.committing(caller, work, USUAL_COST + COST_OF_AN_ITEM * len(body.memories))
