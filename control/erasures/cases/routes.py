from typing import Annotated

from fastapi import APIRouter, Query, Request

from control.access.caller import TENANT, Admin, Paging, Privacy, PrivacyOrAuditor
from control.base.inputs import Name
from control.base.paging import Page
from control.erasures.cases import asking, offboarding, replaying, service
from control.erasures.cases.replaying import ErasureReplay, NewReplay
from control.erasures.cases.schemas import (
    Attestation,
    Decisions,
    Envelope,
    Erasure,
    NewErasure,
    NewReopening,
    Offboarding,
    Reopening,
)
from control.rules.approvals import approvals
from control.rules.approvals import settings as desk
from stores.identifiers import name_of

router = APIRouter(prefix=TENANT, tags=["Erasure"])


@router.post("/erasures", status_code=202)
def start_erasure(caller: Privacy, body: NewErasure, request: Request) -> Erasure:
    """Fence a person and start erasing them from every store of the tenant.

    If their last erasure is running, held or incomplete, that one is taken up again.
    """
    with caller.write() as tx:
        settings = caller.warden.config.settings
        whom = asking.trail_of(tx, settings, body.subject, body)
        if not body.dry_run:
            desk.refuse_if_approval_required(tx, whom.given)
        trail = asking.if_linked(tx, settings, whom)
        erasure = service.open_case(
            tx, settings, whom.given, body, dry_run=body.dry_run, trail=trail
        )
    request.app.state.work_waits.set()
    return erasure


@router.get("/erasures")
def list_erasures(caller: PrivacyOrAuditor, cursor: Paging) -> Page[Erasure]:
    """List the tenant's erasures, oldest first."""
    with caller.read() as tx:
        return service.listing(tx, cursor)


@router.get("/erasures/{erasure_id}")
def get_erasure(caller: PrivacyOrAuditor, erasure_id: Name) -> Erasure:
    """Follow an erasure, store by store."""
    with caller.read() as tx:
        return service.get(tx, erasure_id, personal=caller.principal.role != "auditor")


@router.get("/erasures/{erasure_id}/receipt")
def get_receipt(
    caller: PrivacyOrAuditor,
    erasure_id: Name,
    attempt: Annotated[int | None, Query(ge=1, lt=2**31, description="Default: latest.")] = None,
) -> Envelope:
    """Get the signed receipt of an erasure that has ended, complete or not."""
    with caller.read() as tx:
        return service.receipt(tx, erasure_id, attempt)


@router.post("/erasures/{erasure_id}/decisions", status_code=202)
def decide_hits(caller: Privacy, erasure_id: Name, body: Decisions, request: Request) -> Erasure:
    """Add ids to an incomplete erasure, or say that hits are someone else, and run it again."""
    with caller.write() as tx:
        settings = caller.warden.config.settings
        more = asking.trail_of(tx, settings, None, body)
        service.get(tx, erasure_id)
        desk.refuse_if_approval_required(tx, more.given)
        erasure = service.decide(tx, settings, erasure_id, more, body)
    request.app.state.work_waits.set()
    return erasure


@router.post("/erasures/{erasure_id}/attestations", status_code=202)
def attest_step(caller: Privacy, erasure_id: Name, body: Attestation, request: Request) -> Erasure:
    """Confirm a manual step in someone's name. A new receipt supersedes the last."""
    with caller.write() as tx:
        erasure = service.attest(tx, erasure_id, body)
    request.app.state.work_waits.set()
    return erasure


@router.post("/erasure-replays", status_code=202)
def replay_erasures(caller: Privacy, body: NewReplay, request: Request) -> ErasureReplay:
    """Apply the tenant's past erasures again to an attached store that was restored."""
    replay = replaying.replay(caller.warden, caller.tenant, caller.principal.actor, body.store)
    request.app.state.work_waits.set()
    return replay


@router.post("/offboarding", status_code=202)
def offboard_tenant(caller: Admin, body: Offboarding, request: Request) -> Erasure:
    """Revoke the tenant's agents, erase all its records in every store, and destroy its key."""
    if body.confirm == caller.tenant:
        approvals.require(caller, "offboarding")
    with caller.write() as tx:
        erasure = offboarding.begin(tx, caller.warden.config.settings, body.confirm)
    request.app.state.work_waits.set()
    return erasure


@router.post("/reopenings", status_code=201)
def reopen_subject(caller: Privacy, body: NewReopening) -> Reopening:
    """Accept writes about an erased subject again. Nothing that was erased comes back."""
    with caller.write() as tx:
        return service.reopen(tx, caller.warden.config.settings, name_of(body.type, body.subject))
