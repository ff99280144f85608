"""Runs the walk for a case or a request. A case saves and fences all ids before any delete."""

from collections.abc import Callable, Collection
from functools import partial

from control.base.rows import fetch_by
from control.core.transaction import SYSTEM, Tx
from control.core.warden import Warden
from control.erasures.cases import case, exclusions, resuming, service, spellings
from control.erasures.cases.case import StoredCase
from control.rules import links
from control.rules.fences import fences
from control.rules.fences.models import ErasureRow
from control.rules.holds import following as holds
from erase.links.lookups import StoppedError, is_email
from erase.links.showing import cause_of, reason_for
from erase.links.trail import Edge, Stop, Trail
from erase.links.walk import Walked, walk
from erase.verdict import State, Verdict
from stores.contract import StoreError
from stores.identifiers import SUBJECT, canonical, type_of


def follow(warden: Warden, tenant: str, trail: Trail, excludes: Callable[[str], bool]) -> Walked:
    """Never call it in a transaction."""

    def recall(names: Collection[str]) -> list[Edge]:
        with warden.read(tenant) as tx:
            return case.recalled(tx, names)

    try:
        return walk(links.lookups(warden, tenant), trail, excludes, recall)
    except StoppedError as stopped:
        return Walked(trail.given, trail.model_copy(update={"stops": stopped.stops}))


def advance(warden: Warden, erasure: ErasureRow) -> ErasureRow:
    """Walk again for each run, since a case that has waited may have more sessions by now."""
    tenant = erasure.tenant_id
    with warden.read(tenant) as tx:
        before, subjects = case.unseal_trail(tx, erasure), case.unseal_subjects(tx, erasure)
        excluded = exclusions.load(tx, subjects, erasure.id)
    # Only a person ends a review. Otherwise an address would go to whoever had it last.
    if before is None or any(each.needs_review for each in before.stops):
        return erasure
    names, trail = follow(warden, tenant, before, excluded.has)
    with warden.write(tenant, SYSTEM) as tx:
        if trail != before:
            _save(warden, tx, erasure, list(subjects), None if trail.stops else names, trail)
        return fetch_by(tx.db, ErasureRow, id=erasure.id).one()


def _save(
    warden: Warden,
    tx: Tx,
    erasure: ErasureRow,
    before: list[str],
    names: list[str] | None,
    trail: Trail,
) -> None:
    subjects = before if names is None else spellings.widened(tx, names)
    service.name_subjects(tx, erasure.id, subjects, trail)
    if erasure.dry_run:
        return
    new, kept = set(subjects).difference(before), set(map(canonical, subjects))
    for name in before:
        if canonical(name) not in kept and (type_of(name) != SUBJECT or is_email(name)):
            fences.take_back(tx, name, erasure.id)
    if new:
        service.take_over(tx, warden.config.settings, erasure.id, subjects)
        resuming.take_up(tx, erasure)  # a store that has its verdict was not asked for these
    service.journal_opening(tx, erasure.id)
    # After one was taken back, a restore needs a later fence to see that the case goes on.
    for name in subjects if len(before) + len(new) > len(subjects) else sorted(new):
        fences.put_up(tx, name, erasure.id)
    stops = sorted({each.kind for each in trail.stops})
    counts = {"ids": len(subjects), "set_aside": len(trail.aside)}
    tx.record("erasure.followed", id=erasure.id, **counts, stops=stops)


def settle_stopped(warden: Warden, tenant: str, cases: list[StoredCase]) -> None:
    """Call it before the workflow. It leaves a case that may not delete no store to visit."""
    unfollowed = holds.refresh(warden, tenant) if cases else None
    for each in cases:
        if stops := each.person.trail.stops or list(filter(None, [unfollowed])):
            _stop(each, stops)


def _stop(stopped: StoredCase, stops: list[Stop]) -> None:
    pause = stopped.retry_after if stops[0].kind == "down" and not stopped.dry_run else None
    again = stopped.now() + pause if pause else None
    for name in stopped.waiting:
        found = stopped.load(name).count
        verdict = Verdict(State.UNCHECKED, found, 0, [reason_for(stops)], resumes_at=again)
        stopped.settle(name, verdict)
    stopped.waiting.clear()


def guard(warden: Warden, tenant: str) -> Callable[[], None]:
    """For the workflow to call before it deletes in a store."""
    return partial(_require_holds, warden, tenant)


def _require_holds(warden: Warden, tenant: str) -> None:
    if stop := holds.refresh(warden, tenant):
        raise StoreError(f"what the legal holds cover is not known, as {cause_of(stop)}")
