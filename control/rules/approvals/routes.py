"""Issuing a token, which for an approver takes two people."""

from fastapi import APIRouter

from control.access.caller import TENANT, Admin
from control.access.tokens import service as tokens
from control.access.tokens.schemas import IssuedToken, NewToken
from control.rules.approvals import approvals

router = APIRouter(prefix=f"{TENANT}/tokens", tags=["Tokens"])


@router.post("", status_code=201)
def create_token(caller: Admin, body: NewToken) -> IssuedToken:
    """Issue a token for this tenant. Two approvers must ask for one in an approver's name."""
    with caller.write() as tx:
        if approvals.may_issue(tx, body):
            return tokens.issue(tx, body)
    raise approvals.second_person_needed()
