"""Opens erasures and reports on them. `runner` does the work."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, Literal

from sqlalchemy import Row, func, insert, select, update

from control.attachments import service as attachments
from control.config import LEDGER, Settings
from control.erasures import case, fences, resuming, spellings
from control.erasures.models import erasures, receipts, steps
from control.erasures.resuming import NOT_STARTED
from control.erasures.schemas import (
    Attestation,
    Envelope,
    Erasure,
    NewErasure,
    Reopening,
    StoreProgress,
)
from control.errors import Problem, not_found
from control.ids import new_id
from control.indexes import hooks as index
from control.paging import Cursor, Page, page_of
from control.register import service as register
from control.transaction import Tx
from control.workers import queue
from erase.verdict import State, Status

_NOT_YET = "Kept under a legal hold, so this must wait for its release. "


def open_erasure(tx: Tx, settings: Settings, request: NewErasure) -> Erasure:
    """Open a case. Asking again for a person whose case is not complete takes that case up again,
    because it alone remembers what was found of her."""
    subjects = list(dict.fromkeys([request.subject, *(request.aliases or [])]))
    subjects = spellings.widened(tx, subjects)
    earlier = None if request.dry_run else _unfinished_case(tx, subjects)
    if earlier and earlier.status == Status.RUNNING:
        return _present(tx, earlier)
    if earlier:
        resuming.take_up(tx, earlier)
    erasure_id = earlier.id if earlier else create(tx, dry_run=request.dry_run)
    name_subjects(tx, erasure_id, subjects)

    visited = freeze_stores(tx, settings, erasure_id)
    if not request.dry_run:
        journal_opening(tx, erasure_id)
        for subject in subjects:
            fences.put_up(tx, subject, erasure_id)
    tx.record(
        "erasure.retried" if earlier else "erasure.opened",
        id=erasure_id,
        dry_run=request.dry_run,
        subject_hashes=[tx.keys.subject_hash(subject) for subject in subjects],
        stores=visited,
    )
    return get(tx, erasure_id)


def _unfinished_case(tx: Tx, subjects: list[str]) -> Row[Any] | None:
    """One that names nobody else. An alias that is now left out may have been a bystander's."""
    query = select(erasures).where(
        erasures.c.id.in_([fence.erasure_id for fence in fences.around(tx, subjects)]),
        erasures.c.status.in_([Status.RUNNING, Status.INCOMPLETE, Status.HELD]),
    )
    for row in tx.db.execute(query.order_by(erasures.c.id)).all():
        named = set(case.unseal_subjects(tx, row))
        can_grow = row.status != Status.RUNNING
        if named == set(subjects) or (can_grow and named and named < set(subjects)):
            return row
    return None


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


def name_subjects(tx: Tx, erasure_id: str, subjects: list[str]) -> None:
    sealed = case.seal_subjects(tx, erasure_id, subjects)
    tx.db.execute(update(erasures).filter_by(id=erasure_id).values(sealed_subjects=sealed))


def journal_opening(tx: Tx, erasure_id: str) -> None:
    """So that a restore can put the case back. Her identifiers end with the case's key."""
    row = _row(tx, erasure_id)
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
        wanted[name] = {"kind": kind, "step": "done", **asdict(verdict)}
    frozen = set(tx.db.scalars(select(steps.c.store).filter_by(erasure_id=erasure_id)))
    for name in wanted.keys() - frozen:
        step = {"erasure_id": erasure_id, "tenant_id": tx.tenant, "store": name, "found": 0}
        tx.db.execute(insert(steps).values(step | wanted[name]))
    return sorted(frozen | wanted.keys())


def consult_register(tx: Tx, erasure_id: str, *, held: bool) -> None:
    """A series of backups may hold her until its retention has passed since the last delete.
    While she is held, nobody is told to delete her by hand."""
    manual = update(steps).filter_by(erasure_id=erasure_id, kind="manual")
    if held:
        waiting = {"state": State.HELD, "detail": _NOT_YET + steps.c.detail}
        tx.db.execute(manual.filter_by(state=State.UNCHECKED).values(waiting))
    else:
        due = {"state": State.UNCHECKED, "detail": func.substr(steps.c.detail, len(_NOT_YET) + 1)}
        tx.db.execute(manual.filter_by(state=State.HELD).values(due))
    backups = update(steps).filter_by(erasure_id=erasure_id, kind="backup")
    for name, (_, verdict) in register.verdicts(tx).items():
        tx.db.execute(backups.filter_by(store=name).values(asdict(verdict)))


def attest(tx: Tx, erasure_id: str, attestation: Attestation) -> Erasure:
    erasure = _row(tx, erasure_id)
    if erasure.dry_run or (erasure.sealed_subjects is None and not erasure.whole_tenant):
        raise Problem(409, "erasure_closed", "That is a dry run, or is too old to be changed.")
    if erasure.whole_tenant and resuming.is_called_off(tx, erasure_id):
        raise Problem(409, "erasure_closed", "That offboarding was called off. Ask for it again.")
    name = "manual:" + attestation.store.removeprefix("manual:")
    detail = f"{attestation.by} confirmed this on {tx.now:%Y-%m-%d}. memwarden did not check."
    step = update(steps).filter_by(erasure_id=erasure_id, store=name, kind="manual")
    if not tx.db.execute(step.values(state=State.ATTESTED, detail=detail)).rowcount:
        raise not_found("manual step of that erasure")
    tx.record("erasure.attested", id=erasure_id, store=name)
    resuming.take_up(tx, erasure, stores=[])
    return get(tx, erasure_id)


def get(tx: Tx, erasure_id: str) -> Erasure:
    return _present(tx, _row(tx, erasure_id))


def _row(tx: Tx, erasure_id: str) -> Row[Any]:
    row = tx.db.execute(select(erasures).filter_by(tenant_id=tx.tenant, id=erasure_id)).first()
    if row is None:
        raise not_found("erasure")
    return row


def listing(tx: Tx, cursor: Cursor) -> Page[Erasure]:
    query = select(erasures).filter_by(tenant_id=tx.tenant)
    return page_of(tx.db, query, erasures.c.id, cursor, lambda row: _present(tx, row))


def deleting_stores(tx: Tx) -> list[str]:
    """The ledger is not among them, as it checks the holds in the transaction that deletes."""
    deleting = select(steps.c.store).filter_by(tenant_id=tx.tenant, step="delete").join(erasures)
    deleting = deleting.where(~erasures.c.dry_run, steps.c.store.not_in([LEDGER, index.INDEX]))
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


def reopen(tx: Tx, subject: str) -> Reopening:
    if not fences.lift(tx, subject):
        raise not_found("fenced subject")
    return Reopening(subject_hash=tx.keys.subject_hash(subject))


def _mode(step: Row[Any]) -> Literal["governed", "attached", "outside"]:
    if step.store in (LEDGER, index.INDEX):
        return "governed"
    return "outside" if step.kind in register.KINDS else "attached"


def _present(tx: Tx, erasure: Row[Any]) -> Erasure:
    columns = steps.c["store", "kind", "step", "state", "found", "remaining", "detail"]
    query = select(*columns, *steps.c["until", "resumes_at"])
    rows = tx.db.execute(query.filter_by(erasure_id=erasure.id)).all()
    stores = [
        StoreProgress(**row._mapping, name=row.store, mode=_mode(row))
        for row in sorted(rows, key=lambda row: (row.store != LEDGER, row.store))
    ]
    is_running = erasure.status == Status.RUNNING
    return Erasure(
        **erasure._mapping,
        scope="tenant" if erasure.whole_tenant else "person",
        waits_for_key=is_running and tx.keys.store.row(tx.tenant).state == "disabled",
        stores=stores,
    )
