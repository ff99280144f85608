from typing import Annotated

from fastapi import APIRouter, Query

from control.http.access import TENANT, Privacy
from control.inputs import Name
from control.mentions import review
from control.mentions.schemas import Decision, Decisions, Mention, MentionFilter
from control.paging import Page

router = APIRouter(prefix=TENANT + "/requests/{request_id}", tags=["Requests"])


@router.get("/mentions")
def list_mentions(
    caller: Privacy, request_id: Name, wanted: Annotated[MentionFilter, Query()]
) -> Page[Mention]:
    """List other people's records that mention her, with their text. The read is audited."""
    return review.listing(caller, request_id, wanted)


@router.post("/mention-decisions")
def decide_mentions(caller: Privacy, request_id: Name, body: Decision) -> Decisions:
    """Redact mentions, delete their records, or keep them with a reason."""
    return Decisions(items=review.decide(caller, request_id, body))
