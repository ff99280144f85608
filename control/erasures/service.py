"""Opens erasures and reports on them. `runner` does the work."""

from typing import Any

from sqlalchemy import Row, insert, select, update

from control.config import LEDGER, Settings
from control.erasures import case, fences
from control.erasures.models import erasures, receipts, steps
from control.erasures.schemas import Envelope, Erasure, NewErasure, Reopening, StoreProgress
from control.errors import Problem, not_found
from control.ids import new_id
from control.paging import Cursor, Page, page_of
from control.transaction import Tx
from erase.verdict import State, Status

_NOT_STARTED = {"step": "waiting", "state": State.UNCHECKED, "remaining": 0, "detail": "Not done."}


def open_erasure(tx: Tx, settings: Settings, request: NewErasure) -> Erasure:
    """Open a case. Asking again for a person whose case is not complete takes that case up again,
    because it alone remembers what was found of her."""
    subjects = list(dict.fromkeys([request.subject, *(request.aliases or [])]))
    earlier = None if request.dry_run else _unfinished_case(tx, subjects)
    if earlier and earlier.status == Status.RUNNING:
        return _present(tx, earlier)
    erasure_id = _retry(tx, earlier, subjects) if earlier else _create(tx, request, subjects)

    kinds = {name: s.kind for name, s in settings.stores.items() if tx.tenant in s.tenants}
    visited = _freeze_stores(tx, erasure_id, {LEDGER: LEDGER, **kinds})
    if not request.dry_run:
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
        erasures.c.status.in_([Status.RUNNING, Status.INCOMPLETE]),
    )
    for row in tx.db.execute(query.order_by(erasures.c.id)).all():
        named = set(case.unseal_subjects(tx, row))
        can_grow = row.status == Status.INCOMPLETE
        if named == set(subjects) or (can_grow and named and named < set(subjects)):
            return row
    return None


def _create(tx: Tx, request: NewErasure, subjects: list[str]) -> str:
    erasure_id = new_id("era")
    tx.db.execute(
        insert(erasures).values(
            id=erasure_id,
            tenant_id=tx.tenant,
            status=Status.RUNNING,
            dry_run=request.dry_run,
            attempt=1,
            sealed_subjects=case.seal_subjects(tx, erasure_id, subjects),
            opened_at=tx.now,
        )
    )
    return erasure_id


def _retry(tx: Tx, earlier: Row[Any], subjects: list[str]) -> str:
    again = {
        "status": Status.RUNNING,
        "attempt": earlier.attempt + 1,
        "sealed_subjects": case.seal_subjects(tx, earlier.id, subjects),
        "finished_at": None,
        "forget_at": None,
    }
    tx.db.execute(update(erasures).filter_by(id=earlier.id).values(again))
    tx.db.execute(update(steps).filter_by(erasure_id=earlier.id).values(_NOT_STARTED))
    return str(earlier.id)


def _freeze_stores(tx: Tx, erasure_id: str, kinds: dict[str, str]) -> list[str]:
    """A store can join a case that is retried, but none ever leaves it."""
    frozen = set(tx.db.scalars(select(steps.c.store).filter_by(erasure_id=erasure_id)))
    for name in kinds.keys() - frozen:
        step = {"erasure_id": erasure_id, "tenant_id": tx.tenant, "store": name, "found": 0}
        tx.db.execute(insert(steps).values(**step, **_NOT_STARTED, kind=kinds[name]))
    return sorted(frozen | kinds.keys())


def get(tx: Tx, erasure_id: str) -> Erasure:
    row = tx.db.execute(select(erasures).filter_by(tenant_id=tx.tenant, id=erasure_id)).first()
    if row is None:
        raise not_found("erasure")
    return _present(tx, row)


def listing(tx: Tx, cursor: Cursor) -> Page[Erasure]:
    query = select(erasures).filter_by(tenant_id=tx.tenant)
    return page_of(tx.db, query, erasures.c.id, cursor, lambda row: _present(tx, row))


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


def _present(tx: Tx, erasure: Row[Any]) -> Erasure:
    columns = steps.c["store", "kind", "step", "state", "found", "remaining", "detail"]
    rows = tx.db.execute(select(*columns).filter_by(erasure_id=erasure.id)).all()
    stores = [
        StoreProgress(
            **row._mapping, name=row.store, mode="governed" if row.store == LEDGER else "attached"
        )
        for row in sorted(rows, key=lambda row: (row.store != LEDGER, row.store))
    ]
    return Erasure(**erasure._mapping, stores=stores)
