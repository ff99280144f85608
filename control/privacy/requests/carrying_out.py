"""Previews a request, collects its approvals, and carries it out.

Stores are read outside any transaction, so each step checks the request again before it writes.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from control.access.caller import Caller
from control.access.principal import Principal
from control.base.errors import Problem, invalid
from control.base.ids import new_id
from control.base.rows import fetch_by
from control.core.jobs import between_erasures
from control.core.settings.config import Settings
from control.core.transaction import Tx
from control.erasures.cases import exclusions, resuming, spellings
from control.erasures.cases import service as erasures
from control.privacy.exports import keeping
from control.privacy.mentions import queue
from control.privacy.request_state import cases
from control.privacy.request_state.cases import Case
from control.privacy.request_state.models import State
from control.privacy.request_state.schemas import (
    Approval,
    Cover,
    CrossChecked,
    Holding,
    Preview,
    Task,
)
from control.privacy.requests import aliases, export_contents, following, steps, survey
from control.privacy.requests.export_contents import Compiled
from control.privacy.requests.survey import Found
from control.rules.approvals import approvals
from control.rules.approvals import settings as desk
from control.rules.external_locations import service as register
from control.rules.fences import fences
from control.rules.fences.models import ErasureRow
from control.rules.restrictions import service as restrictions
from erase.links.lookups import is_email
from erase.links.showing import reason_for, shown
from erase.links.trail import Trail
from erase.verdict import Status

# The subject's records may grow by this much after the preview. More needs a new preview.
ALLOWED_RECORDS, ALLOWED_SHARE = 10, 0.2


@dataclass(frozen=True)
class _Seen:
    cover: Cover
    names: list[str]  # the cover's, in every spelling that memwarden's own data has
    checked: list[CrossChecked]
    found: list[Found]
    trail: Trail | None
    export: Compiled | None


def preview(caller: Caller, request_id: str) -> None:
    with _surveyed(caller, request_id, "preview") as (tx, case, seen):
        holdings = [each.holding for each in seen.found]
        made = Preview(
            **cases.act(tx),
            id=new_id("pre"),
            stores=holdings,
            outside=sorted(register.verdicts(tx)),
        )
        case.record.preview, case.record.approvals = made, []
        case.person.scope, case.person.cross_check = seen.cover, seen.checked
        _queue_mentions(tx, case, seen.found)
        counts = {each.name: [each.own, each.derived, each.mentions] for each in holdings}
        tx.record("request.previewed", id=request_id, preview=made.id, stores=counts)


def approve(caller: Caller, request_id: str, preview_id: str | None) -> None:
    """The last approval that is needed starts the work, in the same transaction."""
    with caller.read() as tx:  # so that a refusal need not wait for the stores
        _require_approvable(
            tx, caller.principal, cases.load(tx, request_id, "verified"), preview_id
        )
    with _surveyed(caller, request_id, "approve") as (tx, case, seen):
        record, settings, found = case.record, desk.current(tx), seen.found
        _require_approvable(tx, caller.principal, case, preview_id)
        if preview_id and record.preview:
            if not following.is_as_previewed(seen.cover, seen.trail, case):
                raise _outdated("The subject's identifiers have changed")
            _require_no_jump(record.preview.stores, [each.holding for each in found])
        record.approvals.append(Approval(**cases.act(tx), identity=caller.principal.id))
        tx.record("request.approved", id=request_id, preview=preview_id)
        people = approvals.among(settings, [each.by for each in record.approvals])
        if record.type == "erase" and settings.two_person and len(people) < 2:
            return
        record.state, case.person.scope = "started", seen.cover
        recipients = [] if record.type == "access" else list(settings.recipients)
        if record.type == "restrict":  # memwarden cannot stop what reads these directly
            stores = (each.holding for each in found if each.holding.mode == "attached")
            recipients += [f"store:{store.name}" for store in stores]
            restrictions.place(tx, request_id, seen.names)
        record.tasks = [Task(recipient=each) for each in dict.fromkeys(recipients)]
        if record.type == "erase":
            _erase(tx, caller.warden.config.settings, case, seen)
        _take_in(tx, case, seen)
        tx.record("request.started", id=request_id, erasure=record.erasure_id)


def retry(caller: Caller, request_id: str) -> None:
    """Search again, make a new export, and take an incomplete erasure up again."""
    with _surveyed(caller, request_id, "retry") as (tx, case, seen):
        erasure = fetch_by(tx.db, ErasureRow, id=case.record.erasure_id).first()
        if erasure:
            exclusions.note(tx, erasure.id, case.person.exclusions)
        elif case.record.erasure_id:  # a restore lost it
            if not fences.all_stand(tx, seen.cover.names):
                raise Problem(
                    409, "erasure_closed", "The subject was reopened. Open a new request."
                )
            _erase(tx, caller.warden.config.settings, case, seen)
        if erasure and erasure.status == Status.INCOMPLETE:
            if not resuming.may_delete_again(tx, erasure):
                detail = "The subject was reopened, or the erasure is too old. Open a new request."
                raise Problem(409, "erasure_closed", detail)
            erasures.end_review(tx, erasure)
            erasures.freeze_stores(tx, caller.warden.config.settings, erasure.id)
            resuming.resume(tx, erasure, "request")
        _take_in(tx, case, seen)
        tx.record("request.retried", id=request_id)


def restrict(caller: Caller, request_id: str) -> None:
    """A link that fails keeps nobody whose own id was given from being restricted."""
    settings = caller.warden.config.settings
    with caller.read() as tx:
        case = cases.load(tx, request_id, "verified", "started")
        cover = _cover(tx, settings, case)
    _, trail = following.follow(caller, case, cover)
    if trail and all(map(is_email, trail.named)) and not trail.edges:
        following.require_ended(trail)
    with caller.write() as tx:
        if trail:
            with cases.changing(tx, request_id, "verified", "started") as case:
                case.person.walk = shown(trail)
        steps.restrict(tx, settings, request_id)


@contextmanager
def _surveyed(
    caller: Caller, request_id: str, step: Literal["preview", "approve", "retry"]
) -> Iterator[tuple[Tx, Case, _Seen]]:
    warden, tenant, settings = caller.warden, caller.tenant, caller.warden.config.settings
    state: State = "started" if step == "retry" else "verified"
    with caller.read() as tx:
        case = cases.load(tx, request_id, state)
        given, excluded = _cover(tx, settings, case), case.person.exclusions
    cover, trail = following.follow(caller, case, given)
    # An erasure that has started reports a stop by itself.
    if step != "preview" and not case.record.erasure_id:
        following.require_ended(trail)
    with caller.read() as tx:
        names, is_access = spellings.widened(tx, cover.names), case.record.type == "access"
    with between_erasures(warden, tenant):
        # An erasure cross-checks by itself, and a restriction binds every spelling as it is.
        checked = case.person.cross_check
        stops = trail.stops if trail and step == "preview" else []
        if checks_anew := is_access or step == "preview":
            known = trail or Trail()
            checked = [] if stops else survey.cross_check(warden, tenant, names, excluded, known)
        exporting = is_access and step != "preview"
        found = survey.of(warden, tenant, cover, names, checked, with_records=exporting)
        for each in found if stops else ():
            each.holding.problem = str(reason_for(stops))
        if checks_anew:
            survey.note_failures(found, checked)
        if is_access:
            survey.note_gaps(found, checked, names)
        export = None
        if exporting:  # slow, so outside the write lock
            with caller.read() as tx:
                export = export_contents.compile_copy(tx, case.record, names, found)
        with caller.write() as tx, cases.changing(tx, request_id, state) as case:
            if (_cover(tx, settings, case), case.person.exclusions) != (given, excluded):
                raise _outdated("The identifiers or exclusions have changed")
            case.person.walk = shown(trail) if trail else None
            yield tx, case, _Seen(cover, names, checked, found, trail, export)


def _cover(tx: Tx, settings: Settings, case: Case) -> Cover:
    if case.record.state == "started" and case.person.scope:
        return case.person.scope
    return aliases.cover_of(tx, settings, case.record, case.person)


def _require_approvable(tx: Tx, approver: Principal, case: Case, preview_id: str | None) -> None:
    record = case.record
    if preview_id is None and record.type == "erase":
        raise invalid("preview: an erasure is approved by the id of its preview")
    if preview_id and not (record.preview and record.preview.id == preview_id):
        raise Problem(409, "preview_outdated", "That is not the request's latest preview.")
    settings = desk.current(tx)
    if record.type != "erase" or not settings.two_person:
        return
    earlier = approvals.among(settings, [each.by for each in record.approvals])
    if approvals.approver(settings, approver.actor) in earlier:
        raise Problem(409, "second_person_needed", "You have approved it. Someone else must too.")


def _require_no_jump(previewed: list[Holding], present: list[Holding]) -> None:
    before = {each.name: each for each in previewed}
    for now in present:
        count, then = now.own + now.derived, before.get(now.name)
        if then is None:
            raise _outdated(f"The store {now.name} was added")
        seen = then.own + then.derived
        if count > seen + (0 if then.problem else max(ALLOWED_RECORDS, seen * ALLOWED_SHARE)):
            raise _outdated(
                f"The subject's records in {now.name} have gone from {seen:,} to {count:,}"
            )


def _outdated(cause: str) -> Problem:
    return Problem(409, "preview_outdated", f"{cause} since the preview. Make a new one.")


def _erase(tx: Tx, settings: Settings, case: Case, seen: _Seen) -> None:
    trail = seen.trail and seen.trail.model_copy(update={"is_settled": True})
    opened = erasures.open_case(tx, settings, seen.names, case.person.exclusions, trail=trail)
    case.record.erasure_id = opened.id
    for each in case.person.cross_check:  # the erasure's own hits take their place
        each.hits = []
    if restrictions.stands(tx, case.record.id):
        restrictions.lift(tx, case.record.id, told=None)


def _take_in(tx: Tx, case: Case, seen: _Seen) -> None:
    record, found = case.record, seen.found
    if record.type != "restrict":
        record.unsearched = [each.holding.name for each in found if each.holding.problem]
    _queue_mentions(tx, case, found)
    if export := seen.export:
        case.person.cross_check = seen.checked
        hits = [(store.name, hit) for store in seen.checked for hit in store.hits]
        record.excluded = sum(hit.outcome == "excluded" for _, hit in hits)
        if export.bars != tx.log.bars:  # it may quote what has since been removed
            export = export_contents.compile_copy(tx, record, seen.names, found)
        retained = (f"{h.summary} of {store}" for store, h in hits if h.outcome == "retained")
        export.copy.not_searched += dict.fromkeys(retained)
        record.export = keeping.keep(tx, export.copy, seen.names, export.sealed_under)


def _queue_mentions(tx: Tx, case: Case, found: list[Found]) -> None:
    for each in found if case.record.type == "erase" else ():
        is_all = not each.holding.problem
        queue.fill(tx, case.record.id, each.holding.name, each.mentions, is_all=is_all)
