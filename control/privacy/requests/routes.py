from typing import Annotated, Any

from fastapi import APIRouter, BackgroundTasks, Query, Response
from fastapi import Request as HttpRequest
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from control.access.caller import TENANT, Admin, Caller, Privacy, PrivacyOrAuditor
from control.access.http.problems import ProblemBody
from control.base.errors import Problem
from control.base.inputs import Name
from control.base.paging import Page
from control.core.settings.request_hooks import HOOKS
from control.erasures.cases.schemas import Exclusions
from control.privacy.request_state import cases
from control.privacy.request_state.schemas import (
    Aliases,
    NewApproval,
    NewClosing,
    NewExtension,
    NewIdentityCheck,
    NewRequest,
    NewTask,
    Notice,
    Progress,
    Refusal,
    Request,
    RequestBatch,
    RequestFilter,
    RequestSearch,
    Taken,
)
from control.privacy.requests import carrying_out, closing, hooks, intake, steps
from control.rules.approvals import approvals
from control.rules.approvals import settings as desk
from control.rules.approvals.settings import Desk
from control.rules.attachments import service as attachments
from control.rules.restrictions import service as restrictions

router = APIRouter(tags=["Requests"])
ALL = f"{TENANT}/requests"
ONE = ALL + "/{request_id}"
_AGAIN: dict[int | str, Any] = {200: {"model": Taken, "description": "It was sent before."}}


class Intake(BaseModel):
    items: list[Taken | ProblemBody]


def _progress(caller: Caller, request_id: str) -> Progress:
    with caller.read() as tx:
        return closing.progress(tx, request_id, personal=caller.principal.role != "auditor")


@router.post(ALL, status_code=201, responses=_AGAIN)
def open_request(caller: Privacy, body: NewRequest, response: Response) -> Taken:
    """Take in a request to erase, access or restrict. Sending it twice makes one case."""
    with caller.write() as tx:
        taken = intake.take_one(tx, caller.warden.config.settings, body)
    response.status_code = 201 if taken.created else 200
    return taken


@router.post(f"{ALL}/batch")
def open_requests(caller: Privacy, body: RequestBatch) -> Intake:
    """Take in many. Each is answered in its place, with its case or a problem."""
    items = list(map(intake.validated, body.items))
    with caller.read() if body.dry_run else caller.write() as tx:
        results = intake.take(tx, caller.warden.config.settings, items, dry_run=body.dry_run)
    return Intake(items=[ProblemBody.of(r) if isinstance(r, Problem) else r for r in results])


@router.post(HOOKS + "/{name}", status_code=201, responses=_AGAIN)
async def receive_request(name: str, request: HttpRequest, response: Response) -> Taken:
    """Take in a request from a privacy tool. It needs no token, but a Standard Webhooks signature.
    The body is a request with a `reference`, and without `channel` and `identity`."""
    sent = (name, await request.body(), request.headers)
    taken = await run_in_threadpool(hooks.receive, request.app.state.warden, *sent)
    response.status_code = 201 if taken.created else 200
    return taken


@router.get(ALL)
def list_requests(
    caller: PrivacyOrAuditor, wanted: Annotated[RequestFilter, Query()]
) -> Page[Request]:
    """List requests, oldest first. An auditor is not shown whom they are about."""
    with caller.read() as tx:
        return cases.listing(tx, wanted, personal=caller.principal.role != "auditor")


@router.post(f"{ALL}/search")
def search_requests(caller: Privacy, body: RequestSearch) -> Page[Request]:
    """List one subject's requests, also after their identifiers are forgotten."""
    with caller.read() as tx:
        return cases.listing(tx, body, body.subject, personal=True)


@router.get(ONE)
def get_request(caller: PrivacyOrAuditor, request_id: Name) -> Progress:
    """Follow a request."""
    return _progress(caller, request_id)


@router.post(f"{ONE}/acknowledgement")
def acknowledge_request(caller: Privacy, request_id: Name, body: Notice) -> Progress:
    """Record that its receipt was confirmed to the person."""
    with caller.write() as tx:
        steps.acknowledge(tx, request_id, body)
    return _progress(caller, request_id)


@router.post(f"{ONE}/identity")
def check_identity(caller: Privacy, request_id: Name, body: NewIdentityCheck) -> Progress:
    """Record how the person proved who they are. Until then, no store is read or changed."""
    with caller.write() as tx:
        steps.check_identity(tx, caller.warden.config.settings, request_id, body)
    return _progress(caller, request_id)


@router.put(f"{ONE}/aliases")
def set_aliases(caller: Privacy, request_id: Name, body: Aliases) -> Progress:
    """Replace the subject's aliases. That voids the preview and its approvals."""
    with caller.write() as tx:
        steps.set_aliases(tx, caller.warden.config.settings, request_id, body.aliases)
        is_followed = attachments.has_links(tx, caller.warden.config.settings)
        is_followed &= restrictions.stands(tx, request_id)
    if is_followed:
        carrying_out.restrict(caller, request_id)
    return _progress(caller, request_id)


@router.put(f"{ONE}/exclusions")
def set_exclusions(caller: Privacy, request_id: Name, body: Exclusions) -> Progress:
    """Replace the look-alike owners and the places that are not the subject. That voids the preview
    and its approvals. Once the request has started, they count from its next retry."""
    with caller.write() as tx:
        steps.set_exclusions(tx, request_id, body)
    return _progress(caller, request_id)


@router.post(f"{ONE}/extension")
def extend_request(caller: Privacy, request_id: Name, body: NewExtension) -> Progress:
    """Take the one extension that the law allows."""
    with caller.write() as tx:
        steps.extend(tx, request_id, body)
    return _progress(caller, request_id)


@router.post(f"{ONE}/restriction")
def restrict_subject(caller: Privacy, request_id: Name) -> Progress:
    """Keep the subject's memories from agents while the request is decided."""
    carrying_out.restrict(caller, request_id)
    return _progress(caller, request_id)


@router.post(f"{ONE}/previews")
def preview_request(caller: Privacy, request_id: Name) -> Progress:
    """Count what each store holds of the subject, and cross-check it as a dry run does. Approvals
    of an earlier preview are void."""
    carrying_out.preview(caller, request_id)
    return _progress(caller, request_id)


@router.post(f"{ONE}/approvals")
def approve_request(
    caller: Privacy, request_id: Name, body: NewApproval, request: HttpRequest
) -> Progress:
    """Approve it. The last approval that is needed starts the erasure, export or restriction."""
    carrying_out.approve(caller, request_id, body.preview)
    request.app.state.work_waits.set()
    return _progress(caller, request_id)


@router.post(f"{ONE}/retries")
def retry_request(caller: Privacy, request_id: Name, request: HttpRequest) -> Progress:
    """Search the stores again, make a new export, and take an incomplete erasure up again."""
    carrying_out.retry(caller, request_id)
    request.app.state.work_waits.set()
    return _progress(caller, request_id)


@router.put(ONE + "/tasks/{recipient}")
def note_task(caller: Privacy, request_id: Name, recipient: Name, body: NewTask) -> Progress:
    """Add an outside recipient who must be told, or record that one has confirmed."""
    with caller.write() as tx:
        steps.note_task(tx, request_id, recipient, body)
    return _progress(caller, request_id)


@router.post(f"{ONE}/refusal")
def refuse_request(
    caller: Privacy, request_id: Name, body: Refusal, later: BackgroundTasks
) -> Progress:
    """End a request without carrying it out."""
    with caller.write() as tx:
        closing.refuse(tx, request_id, body)
    later.add_task(hooks.call_back, caller.warden, caller.tenant)
    return _progress(caller, request_id)


@router.post(f"{ONE}/closing")
def close_request(
    caller: Privacy, request_id: Name, body: NewClosing, later: BackgroundTasks
) -> Progress:
    """End a request that was carried out. Its record never changes again."""
    with caller.write() as tx:
        closing.close(tx, request_id, partial=body.partial)
    later.add_task(hooks.call_back, caller.warden, caller.tenant)
    return _progress(caller, request_id)


@router.get(f"{TENANT}/request-settings")
def get_request_settings(caller: PrivacyOrAuditor) -> Desk:
    """Get the tenant's settings for requests."""
    with caller.read() as tx:
        return desk.current(tx)


@router.put(f"{TENANT}/request-settings")
def set_request_settings(caller: Admin, body: Desk) -> Desk:
    """Replace the tenant's settings for requests."""
    return approvals.change_settings(caller, body)
