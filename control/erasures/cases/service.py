"""Opens erasures and reports on them. `runner` does the work."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, Literal

from sqlalchemy import insert, select, update

from control.base.errors import Problem, invalid, not_found
from control.base.ids import new_id
from control.base.paging import Cursor, Page, page_of
from control.base.rows import columns_of, fetch, fetch_by
from control.core import queue
from control.core.settings.config import INDEX, LEDGER, Settings
from control.core.transaction import Tx
from control.erasures.cases import asking, case, exclusions, resuming, spellings
from control.erasures.cases.resuming import NOT_STARTED
from control.erasures.cases.schemas import (
    Attestation,
    Envelope,
    Erasure,
    Exclusions,
    Reopening,
    StoreProgress,
)
from control.rules.attachments import service as attachments
from control.rules.external_locations import service as register
from control.rules.fences import fences
from control.rules.fences.models import (
    ErasureRow,
    ErasureStepRow,
    StepOutline,
    erasures,
    receipts,
    steps,
)
from erase.crosscheck.hits import Report
from erase.links.lookups import EMAIL, is_email
from erase.links.showing import shown
from erase.links.trail import Edge, Trail
from erase.reasons import STORED, Why, dump, words
from erase.receipt import summary_of
from erase.verdict import State, Status
from stores.identifiers import SUBJECT, canonical, name_of, type_of, value_of


def open_case(
    tx: Tx,
    settings: Settings,
    names: Sequence[str],
    asked: Exclusions | None = None,
    *,
    dry_run: bool = False,
    trail: Trail | None = None,
    again: ErasureRow | None = None,
) -> Erasure:
    """Asking again for a person whose case is not complete takes that case up again, because it
    alone remembers what was found.

    Only a case with a `trail` follows links. One that nobody asked for must not, as an address may
    have gone to someone else.
    """
    subjects, asked = spellings.widened(tx, names), asked or Exclusions()
    asking.require_no_conflict(subjects, asked)
    earlier = again or (None if dry_run else case.unfinished(tx, subjects, trail))
    if earlier:
        exclusions.note(tx, earlier.id, asked)
    if earlier and earlier.status == Status.RUNNING:
        return _present(tx, earlier)
    if trail:  # while the earlier fences still lead to their cases
        trail = trail.model_copy(update={"recalled": case.recalled(tx, subjects)})
    if earlier:
        resuming.take_up(tx, earlier)
        subjects, trail = _joined(tx, earlier, subjects, trail, asked)
    erasure_id = earlier.id if earlier else create(tx, dry_run=dry_run)
    name_subjects(tx, erasure_id, subjects, trail)
    exclusions.note(tx, erasure_id, asked)

    visited = freeze_stores(tx, settings, erasure_id)
    if not (dry_run or earlier):
        take_over(tx, settings, erasure_id, subjects)
    if not dry_run:
        journal_opening(tx, erasure_id)
        for subject in subjects:
            fences.put_up(tx, subject, erasure_id)
    tx.record(
        "erasure.retried" if earlier else "erasure.opened",
        id=erasure_id,
        dry_run=dry_run,
        subject_hashes=[tx.keys.subject_hash(subject) for subject in subjects],
        stores=visited,
    )
    return get(tx, erasure_id)


def _joined(
    tx: Tx, earlier: ErasureRow, subjects: list[str], trail: Trail | None, asked: Exclusions
) -> tuple[list[str], Trail | None]:
    """What is asked now, with what the links gave the earlier attempts. That ends its review."""
    if (saved := case.unseal_trail(tx, earlier)) is None:
        return subjects, trail
    if trail is None:  # nobody asked, so it stays as settled, or as stopped, as it was
        saved.given += sorted(set(subjects).difference(case.unseal_subjects(tx, earlier)))
        return subjects, saved
    asking.require_no_conflict(
        [e.target for e in saved.edges if type_of(e.target) == SUBJECT], asked
    )
    saved.given, saved.named = trail.given, list(dict.fromkeys([*saved.named, *trail.named]))
    saved.is_settled = trail.is_settled
    saved.edges = list(dict.fromkeys([*saved.edges, *trail.edges]))
    saved.recalled, saved.stops = list(dict.fromkeys([*saved.recalled, *trail.recalled])), []
    ours = (each for each in subjects if canonical(each) not in saved.aside)
    return list(dict.fromkeys([*case.unseal_subjects(tx, earlier), *ours])), saved


def end_review(tx: Tx, erasure: ErasureRow) -> None:
    """An officer has asked for it again, so a walk that stopped may be tried once more."""
    if (trail := case.unseal_trail(tx, erasure)) and trail.stops:
        subjects = list(case.unseal_subjects(tx, erasure))
        name_subjects(tx, erasure.id, subjects, trail.model_copy(update={"stops": []}))


def take_over(tx: Tx, settings: Settings, erasure_id: str, subjects: Sequence[str]) -> None:
    """What earlier cases saved of these names. Call it before they are fenced."""
    its_steps = {e.store: e for e in fetch_by(tx.db, ErasureStepRow, erasure_id=erasure_id).all()}
    for store, earlier in case.inherited(tx, subjects, erasure_id).items():
        key = tx.keys.find_or_create(case.case_owner(erasure_id)).key
        if store in its_steps:
            findings = case.load_findings(tx, its_steps[store])
            findings.inherit(earlier)
            findings.was_found |= earlier.was_found
            case.save_findings(tx, key, erasure_id, store, findings)
    overtaken = case.earlier_cases(tx, subjects, erasure_id)
    _start_forgetting(tx, settings, [each.id for each in overtaken])


def _start_forgetting(tx: Tx, settings: Settings, erasure_ids: Sequence[str]) -> None:
    """An incomplete case keeps its keys while rows hang on them, unless it is overtaken."""
    held = select(steps.c.erasure_id).filter_by(tenant_id=tx.tenant, state=State.HELD)
    waiting = update(erasures).filter_by(status=Status.INCOMPLETE, forget_at=None)
    waiting = waiting.where(erasures.c.id.in_(erasure_ids), erasures.c.id.not_in(held))
    if erasure_ids:
        waiting = waiting.where(erasures.c.sealed_subjects.is_not(None))
        tx.db.execute(waiting.values(forget_at=tx.now + timedelta(days=settings.recheck_days)))


def decide(
    tx: Tx, settings: Settings, erasure_id: str, more: Trail, decisions: Exclusions
) -> Erasure:
    """Settle hits of an incomplete erasure, and run it again with `more` ids."""
    erasure = _row(tx, erasure_id)
    if erasure.dry_run or erasure.status not in (Status.INCOMPLETE, Status.HELD):
        raise Problem(409, "erasure_closed", "Only an incomplete or held erasure takes decisions.")
    if not resuming.may_delete_again(tx, erasure):
        detail = "The subject was reopened, or the erasure is too old. Open a new one."
        raise Problem(409, "erasure_closed", detail)
    if not erasure.whole_tenant:
        saved = case.unseal_trail(tx, erasure)
        names = [*(saved.given if saved else case.unseal_subjects(tx, erasure)), *more.given]
        # A case from before the tenant had links has not said which of its names are aliases.
        named = saved.named if saved else [each for each in names[:1] if type_of(each) == SUBJECT]
        whom = more.model_copy(update={"given": names, "named": [*named, *more.named]})
        trail = whom if saved else asking.if_linked(tx, settings, whom)
        return open_case(
            tx, settings, names, decisions, trail=trail, again=erasure if saved else None
        )
    if more.given:
        raise invalid("An offboarding takes only exclusions.")
    exclusions.note(tx, erasure_id, decisions)
    freeze_stores(tx, settings, erasure_id)
    resuming.resume(tx, erasure, "decision")
    return get(tx, erasure_id)


def create(tx: Tx, *, dry_run: bool, whole_tenant: bool = False) -> str:
    erasure_id = new_id("era")
    tx.db.execute(
        insert(erasures).values(
            id=erasure_id,
            tenant_id=tx.tenant,
            status=Status.RUNNING,
            dry_run=dry_run,
            whole_tenant=whole_tenant,
            attempt=1,
            opened_at=tx.now,
        )
    )
    queue.wake(tx.db, "erasure", erasure_id)
    return erasure_id


def name_subjects(tx: Tx, erasure_id: str, subjects: list[str], trail: Trail | None = None) -> None:
    sealed = case.seal_subjects(tx, erasure_id, subjects, trail)
    tx.db.execute(update(erasures).filter_by(id=erasure_id).values(sealed_subjects=sealed))


def journal_opening(tx: Tx, erasure_id: str) -> None:
    """So that a restore can put the case back. Its identifiers end with the case's key."""
    row = _row(tx, erasure_id)
    assert row.sealed_subjects is not None
    its_steps = tx.db.execute(select(steps).filter_by(erasure_id=erasure_id))
    tx.keys.journal(
        "erasure_opened",
        id=erasure_id,
        attempt=row.attempt,
        whole_tenant=row.whole_tenant,
        sealed=row.sealed_subjects.hex(),
        stores={step.store: step.kind for step in its_steps},
    )


def freeze_stores(
    tx: Tx, settings: Settings, erasure_id: str, earlier: Mapping[str, str] | None = None
) -> list[str]:
    """A store can join a case that is retried, but none ever leaves it. `earlier` has the kinds,
    by name, of those that it had before a restore."""
    its_own = attachments.missing(tx, settings) | attachments.configured(settings, tx.tenant)
    kinds = {**(earlier or {}), LEDGER: LEDGER, **its_own}
    wanted = {
        name: {"kind": kind, **NOT_STARTED}
        for name, kind in kinds.items()
        if kind not in register.KINDS
    }
    for name, (kind, verdict) in register.verdicts(tx).items():
        wanted[name] = {"kind": kind, "step": "done", **case.as_columns(verdict)}
    frozen = set(tx.db.scalars(select(steps.c.store).filter_by(erasure_id=erasure_id)))
    for name in wanted.keys() - frozen:
        step = {"erasure_id": erasure_id, "tenant_id": tx.tenant, "store": name, "found": 0}
        tx.db.execute(insert(steps).values(step | wanted[name]))
    return sorted(frozen | wanted.keys())


def consult_register(tx: Tx, erasure_id: str, *, held: bool) -> None:
    """A series of backups may hold the subject until its retention has passed since the last
    delete. While the subject is held, nobody is told to delete anything by hand."""
    manual = update(steps).filter_by(erasure_id=erasure_id, kind="manual")
    before, after = (State.UNCHECKED, State.HELD) if held else (State.HELD, State.UNCHECKED)
    tx.db.execute(manual.filter_by(state=before).values(state=after))
    backups = update(steps).filter_by(erasure_id=erasure_id, kind="backup")
    for name, (_, verdict) in register.verdicts(tx).items():
        tx.db.execute(backups.filter_by(store=name).values(case.as_columns(verdict)))


def attest(tx: Tx, erasure_id: str, attestation: Attestation) -> Erasure:
    erasure = _row(tx, erasure_id)
    if erasure.dry_run or (erasure.sealed_subjects is None and not erasure.whole_tenant):
        raise Problem(409, "erasure_closed", "That is a dry run, or is too old to be changed.")
    if erasure.whole_tenant and resuming.is_called_off(tx, erasure_id):
        raise Problem(409, "erasure_closed", "That offboarding was called off. Ask for it again.")
    step = fetch_by(tx.db, ErasureStepRow, erasure_id=erasure_id, store=attestation.store).first()
    if step and _has_owners(step) and (step.store != LEDGER or step.cross_check):
        hits = case.unseal_findings(tx, step).hits
        is_asked = erasure.status != Status.RUNNING and any(hit.kind == "shape" for hit in hits)
        if not (is_asked and resuming.may_delete_again(tx, erasure)):
            detail = "An attached store can be attested only where no id given fits its owners."
            raise Problem(409, "nothing_to_attest", detail)
        name = step.store
    else:
        name = "manual:" + attestation.store.removeprefix("manual:")
    facts = {"id": erasure_id, "store": name, "by": attestation.by}
    if not note_attestation(tx, facts, tx.now):
        raise not_found("manual step of that erasure")
    tx.keys.journal("erasure_attested", **facts)
    return get(tx, erasure_id)


def note_attestation(tx: Tx, facts: dict[str, Any], at: datetime) -> bool:
    """Also for a restore, which may have lost the case. Returns whether there is such a step."""
    this = {"erasure_id": facts["id"], "store": facts["store"]}
    if (step := fetch_by(tx.db, ErasureStepRow, **this).first()) is None:
        return False
    erasure, visits = _row(tx, step.erasure_id), list[str]()
    if step.kind == "manual":
        reasons = dump(Why.ATTESTED(by=facts["by"], day=f"{at:%Y-%m-%d}"))
        tx.db.execute(update(steps).filter_by(**this).values(state=State.ATTESTED, reasons=reasons))
    elif (key := tx.keys.find(case.case_owner(erasure.id))) and _has_owners(step):
        findings, visits = case.unseal_findings(tx, step), [step.store]
        findings.attested_by = facts["by"]
        sealed = case.seal_findings(key.key, erasure.id, step.store, findings)
        tx.db.execute(update(steps).filter_by(**this).values(sealed_findings=sealed))
    else:
        return False
    tx.record("erasure.attested", id=erasure.id, store=step.store)
    resuming.take_up(tx, erasure, visits)
    return True


def get(tx: Tx, erasure_id: str, *, personal: bool = False) -> Erasure:
    """With `personal`, an erasure that has ended has its hits and its walk."""
    row = _row(tx, erasure_id)
    erasure = _present(tx, row)
    if personal and erasure.status != Status.RUNNING and _has_its_key(tx):
        if row.sealed_subjects and (trail := case.unseal_trail(tx, row)):
            erasure.walk = shown(trail)
        its_steps = fetch_by(tx.db, ErasureStepRow, erasure_id=erasure_id)
        found = {step.store: case.unseal_findings(tx, step) for step in its_steps}
        for store in erasure.stores:
            store.hits = found[store.name].hits if store.cross_check else []
            store.identifiers = found[store.name].counts
    return erasure


def find(tx: Tx, erasure_id: str | None, *, personal: bool = False) -> Erasure | None:
    """For the id in a request, which may have outlived its case in a restore."""
    is_there = erasure_id and fetch_by(tx.db, ErasureRow, id=erasure_id).first()
    return get(tx, str(erasure_id), personal=personal) if is_there else None


def _has_its_key(tx: Tx) -> bool:
    return bool(tx.keys.store.row(tx.tenant).state == "enabled")


def _row(tx: Tx, erasure_id: str) -> ErasureRow:
    row = fetch_by(tx.db, ErasureRow, tenant_id=tx.tenant, id=erasure_id).first()
    if row is None:
        raise not_found("erasure")
    return row


def listing(tx: Tx, cursor: Cursor) -> Page[Erasure]:
    query = select(erasures).filter_by(tenant_id=tx.tenant)
    return page_of(tx.db, query, erasures.c.id, cursor, lambda row: _present(tx, row))


def deleting_stores(tx: Tx) -> list[str]:
    """The ledger is not among them, as it checks the holds in the transaction that deletes."""
    deleting = select(steps.c.store).filter_by(tenant_id=tx.tenant, step="delete").join(erasures)
    deleting = deleting.where(~erasures.c.dry_run, steps.c.store.not_in([LEDGER, INDEX]))
    return sorted(set(tx.db.scalars(deleting)))


def receipt(tx: Tx, erasure_id: str, attempt: int | None) -> Envelope:
    attempt = attempt or get(tx, erasure_id).attempt
    query = select(receipts.c.envelope).filter_by(
        tenant_id=tx.tenant, erasure_id=erasure_id, attempt=attempt
    )
    if envelope := tx.db.scalar(query):
        return Envelope.model_validate_json(envelope)
    get(tx, erasure_id)
    raise Problem(
        409, "no_receipt", "A receipt is signed when an erasure ends, and no dry run's is."
    )


def reopen(tx: Tx, settings: Settings, name: str) -> Reopening:
    """An untyped alias was fenced under every type, and so is reopened under each."""
    types = asking.id_types(settings, tx.tenant) if type_of(name) == SUBJECT else ()
    typed = [name_of(each, name) for each in types if each != SUBJECT]
    fenced = fences.by_subject(tx, [name, *typed])
    if name not in fenced:
        raise not_found("fenced subject")
    erasure = _row(tx, fenced[name].erasure_id)
    names = {each for each, fence in fenced.items() if fence.erasure_id == erasure.id}
    # Or an audit would go on erasing what the person writes under ids that nobody typed.
    for each in sorted(names | _linked_to(tx, erasure, name)):
        fences.lift(tx, each)
    is_forgotten = not case.unseal_subjects(tx, erasure)
    if is_forgotten and type_of(name) in (SUBJECT, EMAIL) and attachments.has_links(tx, settings):
        fences.lift_those_of(tx, erasure.id)  # their hashes do not say which the links gave
    _start_forgetting(tx, settings, [erasure.id])
    return Reopening(subject_hash=tx.keys.subject_hash(name))


def _linked_to(tx: Tx, erasure: ErasureRow, name: str) -> set[str]:
    """The ids that the links connect with a subject or a given id, and that are fenced as that
    person's: by this case, or by an earlier one that was asked by another id."""
    trail = case.unseal_trail(tx, erasure) or Trail()
    linked = _ends(trail.edges)
    subjects = {canonical(e) for e in (*trail.given, *linked) if type_of(e) == SUBJECT}
    if canonical(name) not in subjects.union(map(canonical, trail.given)):
        return set()
    fenced = fences.by_subject(tx, linked | _ends(trail.recalled))
    theirs = {erasure.id}
    for other in {fence.erasure_id for fence in fenced.values()} - theirs:
        # An address may have gone to someone else, who was erased too.
        its = case.unseal_trail(tx, _row(tx, other)) or Trail()
        if any(canonical(edge.target) in subjects for edge in its.edges):
            theirs.add(other)
    return {each for each, fence in fenced.items() if fence.erasure_id in theirs}


def _ends(edges: Sequence[Edge]) -> set[str]:
    """An address may have been given as the subject, and is then fenced as that too."""
    ends = {each for edge in edges for each in (edge.source, edge.target)}
    return ends | {value_of(each) for each in ends if type_of(each) == EMAIL and is_email(each)}


def _has_owners(step: ErasureStepRow) -> bool:
    """Whether someone may have to say that the subject is none of them."""
    return _mode(step) == "attached" or step.store == LEDGER


def _mode(step: StepOutline) -> Literal["governed", "attached", "outside"]:
    if step.store in (LEDGER, INDEX):
        return "governed"
    return "outside" if step.kind in register.KINDS else "attached"


def _present(tx: Tx, erasure: ErasureRow) -> Erasure:
    query = select(*columns_of(steps, StepOutline))
    rows = fetch(tx.db, StepOutline, query.filter_by(erasure_id=erasure.id)).all()
    stores = list(map(_progress, sorted(rows, key=lambda row: (row.store != LEDGER, row.store))))
    is_running = erasure.status == Status.RUNNING
    return Erasure(
        **erasure._asdict(),
        scope="tenant" if erasure.whole_tenant else "person",
        waits_for_key=is_running and tx.keys.store.row(tx.tenant).state == "disabled",
        stores=stores,
        summary=summary_of(Status(erasure.status), stores),
    )


def _progress(step: StepOutline) -> StoreProgress:
    reasons = STORED.validate_json(step.reasons)
    if step.kind == "manual" and step.state == State.HELD:
        reasons.insert(0, Why.WAITS_FOR_RELEASE())
    shown = {
        "detail": words(reasons),
        "cross_check": step.cross_check and Report.model_validate_json(step.cross_check),
    }
    return StoreProgress(**{**step._asdict(), **shown}, name=step.store, mode=_mode(step))
