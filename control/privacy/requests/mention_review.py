"""Shows mentions to a reviewer, and carries out each decision. Nothing else removes one."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Annotated, TypeVar

from fastapi import APIRouter, Query
from sqlalchemy import select, update

from control.access.caller import TENANT, Caller, Privacy
from control.base.errors import Problem, not_found
from control.base.inert import sendable
from control.base.inputs import Name
from control.base.paging import Page, page_of
from control.base.rows import fetch
from control.core import journalled
from control.core.jobs import between_erasures
from control.core.revisions import content
from control.core.settings.config import LEDGER, Settings
from control.core.transaction import Tx
from control.memory.indexes import dense
from control.privacy.exports import keeping as exports
from control.privacy.mentions import attached, governed, queue
from control.privacy.mentions.models import MentionRow, State, mentions
from control.privacy.mentions.schemas import Decided, Decision, Decisions, Mention, MentionFilter
from control.privacy.mentions.terms import Terms
from control.privacy.request_state import cases
from control.privacy.request_state.cases import Case
from control.privacy.requests import survey
from control.recovery.scans import records
from control.rules.approvals import approvals
from control.rules.approvals import settings as desk
from control.rules.fences import fences
from control.rules.holds import following
from stores.identifiers import SUBJECT

router = APIRouter(prefix=TENANT + "/requests/{request_id}", tags=["Requests"])

Result = TypeVar("Result")
Outcome = tuple[State, str | None]
SHOWN_CHARACTERS, AROUND = 4000, 200
_DONE: dict[str, State] = {
    "redact": "redacted",
    "delete": "deleted",
    "keep": "kept",
    "attest": "attested",
}


@router.get("/mentions")
def list_mentions(
    caller: Privacy, request_id: Name, wanted: Annotated[MentionFilter, Query()]
) -> Page[Mention]:
    """List others' records that mention the subject, with their text. The read is audited."""
    settings = caller.warden.config.settings
    with caller.read() as tx:
        case = cases.load(tx, request_id, "verified", "started", "closed", "refused")
        query = select(mentions).filter_by(request_id=request_id)
        query = query.filter_by(state=wanted.state) if wanted.state else query
        page: Page[MentionRow] = page_of(tx.db, query, mentions.c.id, wanted, lambda row: row)
    found = {
        (name, target): record
        for name, targets in _by_store(row for row in page.items if row.store != LEDGER).items()
        if name in caller.stores
        for target, record in _visit(caller, name, attached.read, targets).items()
    }
    by_store = {row.store for row in page.items}
    terms_in, items = {name: Terms(_terms(settings, case, name)) for name in by_store}, []
    with caller.write() as tx:
        for row in page.items:
            reason = row.sealed_reason and case.key.unseal(row.sealed_reason, ("mention", row.id))
            item = Mention(**row._asdict(), reason=reason and reason.decode())
            terms = terms_in[row.store]
            if row.store == LEDGER and (revision := governed.revision(tx, row.target)):
                body = content.unseal(revision, tx.keys)
                others = filter(terms.are_in, governed.strings(body.model_dump())[1:])
                _show(tx, item, terms, row.target, body.subject, "\n\n".join([body.text, *others]))
            elif record := found.get((row.store, row.target)):
                _show(tx, item, terms, record.id, record.subject, attached.wording(record, terms))
            items.append(item)
        tx.record("mentions.listed", id=request_id, shown=[m.id for m in items if m.text])
    return Page(items=items, next=page.next)


def _show(tx: Tx, item: Mention, terms: Terms, name: str, subject: str | None, text: str) -> None:
    subject = subject and sendable(subject)
    if subject and fences.is_fenced(tx, subject):
        return
    if len(text) > SHOWN_CHARACTERS:
        spans = terms.spans(text) or [(0, SHOWN_CHARACTERS - AROUND)]
        excerpts = (text[max(0, start - AROUND) : end + AROUND] for start, end in spans[:10])
        text = f"{' … '.join(excerpts)} … ({len(text):,} characters, {len(spans):,} place(s))"
    item.record, item.text = sendable(name), sendable(text)
    item.subject = records.bare(subject)


@router.post("/mention-decisions")
def decide_mentions(caller: Privacy, request_id: Name, decision: Decision) -> Decisions:
    """Redact mentions, delete their records, or keep them with a reason."""
    if decision.action in ("redact", "delete"):
        following.require_followed(caller.warden, caller.tenant)
    settings = caller.warden.config.settings
    removes = decision.action in ("redact", "delete")
    with caller.write() as tx:
        # Removing needs the request's approval. Keeping does not.
        case = cases.load(tx, request_id, "started", "closed", *(() if removes else ("verified",)))
        named = select(mentions).where(mentions.c.id.in_(decision.mentions))
        query = named.filter_by(request_id=request_id).order_by(mentions.c.id)
        rows = fetch(tx.db, MentionRow, query).all()
        if len(rows) < len(set(decision.mentions)):
            raise not_found("mention of that request")
        outcomes = {row.id: halt for row in rows if (halt := _halt(tx, row, decision, removes))}
        ready = [row for row in rows if row.id not in outcomes]
        if removes and ready:  # first, since an attached store's change is not in our transaction
            ids = [row.id for row in ready]
            tx.record("mentions.removal_ordered", id=request_id, mentions=ids, how=decision.action)
        here = [row for row in ready if row.store == LEDGER or decision.action == "keep"]
        terms = Terms([*_terms(settings, case, LEDGER), *decision.also])
        made = {row.id: _in_ledger(tx, row, decision, terms) for row in here}
        outcomes |= _settle(tx, case, decision, made)
        redacted = (governed.revision(tx, r.target) for r in here if made[r.id][0] == "redacted")
        to_embed = [revision.id for revision in redacted if revision]
    dense.embed(caller.warden, caller.tenant, to_embed)
    elsewhere = [row for row in ready if row.id not in outcomes]
    for name, targets in _by_store(elsewhere).items():
        by_target = _in_store(caller, name, targets, _terms(settings, case, name), decision)
        made = {row.id: by_target[row.target] for row in elsewhere if row.store == name}
        with caller.write() as tx:
            outcomes |= _settle(tx, case, decision, made)
    _scrub_once_reviewed(caller, request_id)
    items = [Decided(id=r.id, state=outcomes[r.id][0], detail=outcomes[r.id][1]) for r in rows]
    return Decisions(items=items)


def _scrub_once_reviewed(caller: Caller, request_id: str) -> None:
    """The removed words lie in the database's files under keys that live on, and the erasure's own
    scrub is past."""
    with caller.read() as tx:
        states = queue.counts(tx, request_id).keys()
    if "pending" not in states and states & {"redacted", "deleted"}:
        caller.warden.data.scrub()


def _halt(tx: Tx, row: MentionRow, decision: Decision, removes: bool) -> Outcome | None:
    may_cut_more = row.state == "redacted" and row.store == LEDGER and removes
    if row.state not in ("pending", "kept") and not may_cut_more:
        return row.state, "It was decided before."
    settings = desk.current(tx)
    if not (removes and settings.two_person):
        return None
    others = approvals.among(settings, [row.decided_by or ""])
    others.discard(approvals.approver(settings, tx.actor))
    said = json.dumps([decision.action, sorted(decision.also)]).encode()
    proposal = tx.keys.index_key.digest("proposal", said).hex()
    if row.proposal == proposal and others:
        return None
    waiting = {"proposal": proposal, "proposed": decision.action, "decided_by": tx.actor.name}
    journalled.execute(tx, update(mentions).filter_by(id=row.id).values(waiting))
    tx.record("mention.proposed", id=row.id, request=row.request_id, how=decision.action)
    return row.state, "A second person must decide the same."


def _terms(settings: Settings, case: Case, store: str) -> list[str]:
    attached_as = settings.stores.get(store)
    id_type = attached_as.identifier if attached_as else SUBJECT
    return case.person.scope.terms_in(id_type) if case.person.scope else []


def _in_ledger(tx: Tx, row: MentionRow, decision: Decision, terms: Terms) -> Outcome:
    if decision.action == "keep":
        return "kept", None
    if (revision := governed.revision(tx, row.target)) is None:
        return "gone", None
    if decision.action == "attest":
        return row.state, "Governed memory is changed only through memwarden."
    if governed.is_held(tx, revision):
        return row.state, "It is under a legal hold."
    owner = content.unseal(revision, tx.keys).subject
    if decision.action == "delete":
        governed.delete(tx, row.target, revision)
    elif not governed.redact(tx, row.target, revision, terms):
        return row.state, "It holds nothing to cut out."
    exports.end_quoting(tx, owner)
    return _DONE[decision.action], None


def _in_store(
    caller: Caller, name: str, targets: frozenset[str], terms: list[str], decision: Decision
) -> dict[str, Outcome]:
    if name not in caller.stores:
        raise Problem(503, "store_unavailable", f"The store {name} is no longer in the config.")
    if decision.action == "attest":
        there = _visit(caller, name, attached.read, targets)
        unchanged: Outcome = "pending", "The record is still there, unchanged."
        return {each: unchanged if each in there else ("attested", None) for each in targets}
    phrases = [*terms, *decision.also] if decision.action == "redact" else None
    left = _visit(caller, name, attached.remove, targets, phrases)
    outcomes: dict[str, Outcome] = dict.fromkeys(targets, ("gone", None))
    return outcomes | {
        each: ("pending", why) if why else (_DONE[decision.action], None)
        for each, why in left.items()
    }


def _settle(tx: Tx, case: Case, decision: Decision, made: dict[str, Outcome]) -> dict[str, Outcome]:
    for mention_id, (state, hindrance) in made.items():
        if hindrance:
            continue
        reason = decision.reason and case.key.seal(
            decision.reason.encode(), ("mention", mention_id)
        )
        decided = {"decided_by": tx.actor.name, "decided_at": tx.now, "sealed_reason": reason}
        this = update(mentions).filter_by(id=mention_id)
        journalled.execute(tx, this.values(**decided, state=state, proposal=None, proposed=None))
        tx.record("mention.decided", id=mention_id, request=case.record.id, state=state)
    return made


def _by_store(rows: Iterable[MentionRow]) -> dict[str, frozenset[str]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.store].append(row.target)
    return {name: frozenset(targets) for name, targets in grouped.items()}


def _visit(caller: Caller, name: str, work: Callable[..., Result], *args: object) -> Result:
    with between_erasures(caller.warden, caller.tenant):
        return survey.visit(caller.warden, caller.tenant, name, work, *args)
