"""Ends a case whose stores all have a verdict, and later forgets whom it was about."""

import json
from datetime import datetime, timedelta

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from sqlalchemy import delete, insert, select, update

from control.base.rows import fetch
from control.core.transaction import SYSTEM, Tx
from control.core.warden import Warden
from control.erasures.cases import resuming, service
from control.erasures.cases.case import StoredCase, case_owner, needles_owner, unseal_findings
from control.rules.fences.models import ErasureStepRow, erasures, exclusions, receipts, steps
from control.rules.holds import service as holds
from erase import receipt
from erase.receipt import AuditProof, Outcome, StoreResult
from erase.verdict import UNFINISHED, State, Status, overall

# A dry run's hits and counts name people. They are kept just long enough to be read.
DRY_RUN_KEPT = timedelta(minutes=15)


def close(warden: Warden, cases: list[StoredCase]) -> bool:
    """Returns whether a case was taken up again while it ran, and so stays open."""
    stays_open, window = False, timedelta(days=warden.config.settings.recheck_days)
    # The last pieces of the subject's text go before anything is signed.
    destroyed = [_destroy_needles(warden, case) for case in cases if not case.dry_run]
    if any(destroyed):
        warden.key_store.database.scrub()
    for case in cases:
        key = warden.signing_key
        with warden.write(case.person.tenant, SYSTEM) as tx:
            if not case.dry_run and holds.released_since(tx, case.started_at):
                resuming.revisit_held(tx, case.id)
            if _has_steps_left(tx, case.id):
                stays_open = True
                continue
            service.consult_register(tx, case.id, held=case.is_held(tx))
            if case.dry_run:
                _end(tx, case.id, Status.PLANNED, forget_at=tx.now + DRY_RUN_KEPT)
            else:
                _sign(tx, case, key, window)
    if cases:
        resuming.resume_other_tenants_cases(warden, min(case.started_at for case in cases))
    return stays_open


def _has_steps_left(tx: Tx, erasure_id: str) -> bool:
    left = select(steps.c.store).filter_by(erasure_id=erasure_id).where(steps.c.step != "done")
    return bool(tx.db.execute(left).first())


def _destroy_needles(warden: Warden, case: StoredCase) -> bool:
    clean = select(steps.c.store).where(
        steps.c.erasure_id == case.id,
        steps.c.state.not_in([*UNFINISHED, State.HELD]),
        steps.c.resumes_at.is_(None),
        steps.c.sealed_needles.is_not(None),
    )
    with warden.write(case.person.tenant, SYSTEM) as tx:
        stores = list(tx.db.scalars(clean))
        for store in stores:
            tx.keys.destroy(needles_owner(case.id, store))
    return bool(stores)


def _sign(tx: Tx, case: StoredCase, key: Ed25519PrivateKey, window: timedelta) -> None:
    erasure = service.get(tx, case.id)
    held = any(store.state == State.HELD for store in erasure.stores)
    # Without the saved keys, nothing would lead to the rows that hang on them.
    unfinished = [store.name for store in erasure.stores if store.state in UNFINISHED]
    its_steps = select(steps).filter_by(erasure_id=case.id).where(steps.c.store.in_(unfinished))
    saved = (unseal_findings(tx, step) for step in fetch(tx.db, ErasureStepRow, its_steps).all())
    is_needed = any(findings.open_keys for findings in saved)
    outcome = Outcome(
        id=case.id,
        tenant=tx.tenant,
        scope=erasure.scope,
        status=overall(store.state for store in erasure.stores),
        attempt=erasure.attempt,
        opened_at=erasure.opened_at,
        finished_at=tx.now,
        identifiers_kept_until=None if held or is_needed else tx.now + window,
        stores=[StoreResult(**store.model_dump()) for store in erasure.stores],
    )
    outcome.summary = receipt.summary_of(outcome.status, outcome.stores)
    digest = receipt.outcome_digest(outcome)
    forget_at = outcome.identifiers_kept_until
    is_done = outcome.status == Status.COMPLETE and not any(s.resumes_at for s in erasure.stores)
    if case.whole_tenant:  # what falls due is the destruction of its key
        forget_at = tx.now if is_done else None
    seq = _end(tx, case.id, outcome.status, forget_at, outcome_sha256=digest)
    ending = {"attempt": erasure.attempt, "status": outcome.status, "done": is_done}
    remaining = [store.name for store in erasure.stores if store.state == State.REMAINING]
    tx.keys.journal("erasure_ended", id=case.id, **ending, remaining=remaining)
    proof = AuditProof.of(tx.log, seq, key)
    hashes = case.subject_hashes(tx)
    envelope = json.dumps(receipt.sign(outcome, hashes, proof, key))
    row = {"tenant_id": tx.tenant, "erasure_id": case.id, "attempt": erasure.attempt}
    tx.db.execute(insert(receipts).values(**row, envelope=envelope))


def _end(tx: Tx, erasure_id: str, status: Status, forget_at: datetime | None, **facts: str) -> int:
    ended = {"status": status, "finished_at": tx.now, "forget_at": forget_at}
    tx.db.execute(update(erasures).filter_by(id=erasure_id).values(ended))
    return tx.record("erasure.ended", id=erasure_id, status=status, **facts)


def forget_identifiers(warden: Warden, now: datetime, of_tenant: str | None = None) -> None:
    """Destroy the keys of cases whose re-check window is over. Keyed hashes alone remain."""
    due = select(*erasures.c["id", "tenant_id", "dry_run"]).filter_by(whole_tenant=False)
    due = due.where(erasures.c.forget_at <= now)
    due = due.filter_by(tenant_id=of_tenant) if of_tenant else due
    with warden.data.read() as connection:
        cases = connection.execute(due).all()
    for erasure_id, tenant, _ in cases:
        with warden.write(tenant, SYSTEM) as tx:
            if tx.db.execute(due.filter_by(id=erasure_id)).first():  # unless it was just retried
                forget(tx, erasure_id)
    if not all(case.dry_run for case in cases):
        warden.key_store.database.scrub()


def forget(tx: Tx, erasure_id: str) -> None:
    tx.keys.destroy(case_owner(erasure_id))
    emptied = update(steps).filter_by(erasure_id=erasure_id)
    emptied = emptied.values(sealed_findings=None, sealed_needles=None, resumes_at=None)
    for store in tx.db.scalars(emptied.returning(steps.c.store)).all():
        tx.keys.destroy(needles_owner(erasure_id, store))
    tx.db.execute(delete(exclusions).filter_by(erasure_id=erasure_id, subject_hash=None))
    forgotten = {"sealed_subjects": None, "forget_at": None}
    tx.db.execute(update(erasures).filter_by(id=erasure_id).values(forgotten))
    tx.record("erasure.identifiers_forgotten", id=erasure_id)
