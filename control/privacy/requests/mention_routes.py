from typing import Annotated

from fastapi import APIRouter, Query

from control.access.caller import TENANT, Privacy
from control.base.inputs import Name
from control.base.paging import Page
from control.privacy.mentions.schemas import Decision, Decisions, Mention, MentionFilter
from control.privacy.requests import mention_review

router = APIRouter(prefix=TENANT + "/requests/{request_id}", tags=["Requests"])


@router.get("/mentions")
def list_mentions(
    caller: Privacy, request_id: Name, wanted: Annotated[MentionFilter, Query()]
) -> Page[Mention]:
    """List others' records that mention the subject, with their text. The read is audited."""
    return mention_review.listing(caller, request_id, wanted)


@router.post("/mention-decisions")
def decide_mentions(caller: Privacy, request_id: Name, body: Decision) -> Decisions:
    """Redact mentions, delete their records, or keep them with a reason."""
    return Decisions(items=mention_review.decide(caller, request_id, body))
