"""Previews a request, collects its approvals, and carries it out.

Stores are read outside any transaction, so each step checks the request again before it writes.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from control.erasures import resuming
from control.erasures import service as erasures
from control.erasures.models import erasures as erasure_rows
from control.erasures.schemas import NewErasure
from control.errors import Problem, invalid
from control.exports import contents, keeping
from control.http.access import Caller
from control.ids import new_id
from control.jobs import between_erasures
from control.mentions import queue
from control.register import service as register
from control.requests import aliases, cases, desk, survey
from control.requests.cases import Case
from control.requests.schemas import Approval, Holding, Preview, Scope, State, Task
from control.requests.survey import Found
from control.restrictions import service as restrictions
from control.transaction import Tx
from erase.verdict import Status

# She goes on talking to agents while her request waits. More than this is another request.
ALLOWED_RECORDS, ALLOWED_SHARE = 10, 0.2


def preview(caller: Caller, request_id: str) -> None:
    with _surveyed(caller, request_id, "verified", exporting=False) as (tx, case, scope, found):
        holdings = [each.holding for each in found]
        made = Preview(
            **cases.act(tx),
            id=new_id("pre"),
            stores=holdings,
            outside=sorted(register.verdicts(tx)),
        )
        case.record.preview, case.record.approvals, case.person.scope = made, [], scope
        _queue_mentions(tx, case, found)
        counts = {each.name: [each.own, each.derived, each.mentions] for each in holdings}
        tx.record("request.previewed", id=request_id, preview=made.id, stores=counts)


def approve(caller: Caller, request_id: str, preview_id: str | None) -> None:
    """The last approval that is needed starts the work, in the same transaction."""
    with caller.read() as tx:  # so that a refusal need not wait for the stores
        _require_approvable(tx, caller, cases.load(tx, request_id, "verified"), preview_id)
    with _surveyed(caller, request_id, "verified", exporting=True) as (tx, case, scope, found):
        record, settings = case.record, desk.current(tx)
        _require_approvable(tx, caller, case, preview_id)
        if preview_id and record.preview:
            if scope != case.person.scope:
                raise _outdated("Her identifiers have changed")
            _require_no_jump(record.preview.stores, [each.holding for each in found])
        record.approvals.append(Approval(**cases.act(tx), identity=caller.principal.id))
        tx.record("request.approved", id=request_id, preview=preview_id)
        if record.type == "erase" and settings.two_person and len(record.approvals) < 2:
            return
        record.state, case.person.scope = "started", scope
        recipients = [] if record.type == "access" else list(settings.recipients)
        if record.type == "restrict":  # memwarden cannot stop what reads these directly
            stores = (each.holding for each in found if each.holding.mode == "attached")
            recipients += [f"store:{store.name}" for store in stores]
            restrictions.place(tx, request_id, scope.owners)
        record.tasks = [Task(recipient=each) for each in dict.fromkeys(recipients)]
        if record.type == "erase":
            _erase(tx, caller, case, scope)
        _take_in(tx, case, scope, found)
        tx.record("request.started", id=request_id, erasure=record.erasure_id)


def retry(caller: Caller, request_id: str) -> None:
    """Search again, make a new export, and take an incomplete erasure up again."""
    with _surveyed(caller, request_id, "started", exporting=True) as (tx, case, scope, found):
        its_erasure = erasure_rows.select().filter_by(id=case.record.erasure_id)
        erasure = tx.db.execute(its_erasure).first()
        if erasure and erasure.status == Status.INCOMPLETE:
            if not resuming.may_delete_again(tx, erasure):
                detail = "She was reopened, or her erasure is too old. Open a new request."
                raise Problem(409, "erasure_closed", detail)
            erasures.freeze_stores(tx, caller.warden.config.settings, erasure.id)
            resuming.resume(tx, erasure, "request")
        _take_in(tx, case, scope, found)
        tx.record("request.retried", id=request_id)


@contextmanager
def _surveyed(
    caller: Caller, request_id: str, state: State, *, exporting: bool
) -> Iterator[tuple[Tx, Case, Scope, list[Found]]]:
    with caller.read() as tx:
        case = cases.load(tx, request_id, state)
        scope = _scope(tx, case)
    with between_erasures(caller.warden):
        with_records = exporting and case.record.type == "access"
        found = survey.of(caller.warden, caller.tenant, scope, with_records=with_records)
        with caller.write() as tx, cases.changing(tx, request_id, state) as case:
            if _scope(tx, case) != scope:
                raise _outdated("Her identifiers have changed")
            yield tx, case, scope, found


def _scope(tx: Tx, case: Case) -> Scope:
    if case.record.state == "started" and case.person.scope:
        return case.person.scope
    return aliases.scope_of(tx, desk.current(tx), case.record, case.person)


def _require_approvable(tx: Tx, caller: Caller, case: Case, preview_id: str | None) -> None:
    record = case.record
    if preview_id is None and record.type == "erase":
        raise invalid("preview: an erasure is approved by the id of its preview")
    if preview_id and not (record.preview and record.preview.id == preview_id):
        raise Problem(409, "preview_outdated", "That is not the request's latest preview.")
    # Two tokens of one name are one person.
    earlier = {name for each in record.approvals for name in (each.by, each.identity)}
    if desk.current(tx).two_person and earlier & {tx.actor.name, caller.principal.id}:
        raise Problem(409, "second_person_needed", "You have approved it. Someone else must too.")


def _require_no_jump(previewed: list[Holding], present: list[Holding]) -> None:
    before = {each.name: each for each in previewed}
    for now in present:
        count, then = now.own + now.derived, before.get(now.name)
        if then is None:
            raise _outdated(f"The store {now.name} was added")
        seen = then.own + then.derived
        if count > seen + (0 if then.problem else max(ALLOWED_RECORDS, seen * ALLOWED_SHARE)):
            raise _outdated(f"Her records in {now.name} have gone from {seen:,} to {count:,}")


def _outdated(cause: str) -> Problem:
    return Problem(409, "preview_outdated", f"{cause} since the preview. Make a new one.")


def _erase(tx: Tx, caller: Caller, case: Case, scope: Scope) -> None:
    asked = NewErasure(subject=scope.owners[0], aliases=scope.owners[1:])
    case.record.erasure_id = erasures.open_erasure(tx, caller.warden.config.settings, asked).id
    if restrictions.stands(tx, case.record.id):
        restrictions.lift(tx, case.record.id, told=None)


def _take_in(tx: Tx, case: Case, scope: Scope, found: list[Found]) -> None:
    record = case.record
    if record.type != "restrict":
        record.unsearched = [each.holding.name for each in found if each.holding.problem]
    _queue_mentions(tx, case, found)
    if record.type == "access":
        copy, sealed_under = contents.compile_copy(tx, record, scope, found)
        record.export = keeping.keep(tx, copy, scope.owners, sealed_under)


def _queue_mentions(tx: Tx, case: Case, found: list[Found]) -> None:
    for each in found if case.record.type == "erase" else ():
        is_all = not each.holding.problem
        queue.fill(tx, case.record.id, each.holding.name, each.mentions, is_all=is_all)
