"""Checks past erasures again, and erases what has come back."""

from collections.abc import Collection, Iterator
from typing import Any

from sqlalchemy import select

from control.assurance.audits import findings
from control.assurance.audits.observations import MAX_EXAMPLES, Audit, Observation, unchecked
from control.assurance.audits.rereading import Past, Sighting
from control.base.rows import fetch, fetch_by
from control.core.settings.config import LINK
from control.core.transaction import Tx
from control.erasures.cases import resuming, runner, service, spellings
from control.rules.fences.models import ErasureRow, erasures, has_reason, steps
from control.rules.fences.models import fences as fence_rows
from erase.links.lookups import StoppedError
from erase.links.showing import cause_of
from erase.reasons import Why
from erase.verdict import UNFINISHED, State, Status
from stores.contract import StoreError


def check(audit: Audit) -> Iterator[Observation]:
    yield from _finish_running(audit)
    just_checked = _cross_check_deferred(audit)
    past, back, down = Past(audit), {}, set()
    for name, store in past.stores.items():
        try:
            seen = past.reread(name, store)
        except StoreError as error:
            yield unchecked(error, name)
            down.add(name)
            continue
        if returned := [each for each in seen.sightings if each.was_erased]:
            back[name] = returned
        if others := [each for each in seen.sightings if not each.was_erased]:
            yield _never_gone(name, others)
        if seen.doubts:
            yield unchecked("; ".join(dict.fromkeys(seen.doubts)), name)
    if back:
        yield from _erase_again(audit, back)
    just_checked |= {each.erasure_id for sightings in back.values() for each in sightings}
    yield from _cross_check(audit, past, audit.attached.keys() - down, just_checked)
    yield from audit.missing()
    yield from _incomplete(audit)


def _finish_running(audit: Audit) -> Iterator[Observation]:
    """Without a server, nothing else finishes an erasure that was cut short."""
    running = select(erasures.c.id).filter_by(tenant_id=audit.tenant, status=Status.RUNNING)
    with audit.read() as tx:
        before = set(tx.db.scalars(running))
    if before:
        with audit.between_erasures():
            _run_cases(audit)
            with audit.read() as tx:
                stuck = before.intersection(tx.db.scalars(running))
        if stuck:
            yield unchecked(f"{len(stuck):,} erasure(s) are waiting, and cannot run", key="waiting")


def _run_cases(audit: Audit) -> None:
    runner.run(audit.warden, audit.tenant, auditing=True)


def _cross_check_deferred(audit: Audit) -> set[str]:
    """Finish the erasures that left their cross-check to this audit. Returns their ids."""
    deferred = select(steps.c.erasure_id).filter_by(tenant_id=audit.tenant)
    with audit.read() as tx:
        ids = set(tx.db.scalars(deferred.where(has_reason(Why.DEFERRED))))
    return _run_again(audit, ids) if ids else ids


def _run_again(audit: Audit, ids: Collection[str]) -> set[str]:
    """In every store, so that no old verdict is signed anew."""
    ended = select(erasures).filter_by(tenant_id=audit.tenant, dry_run=False)
    with audit.between_erasures():
        with audit.write() as tx:
            rows = [row for row in fetch(tx.db, ErasureRow, ended).all() if row.id in ids]
            rows = [row for row in rows if resuming.may_delete_again(tx, row)]
            for row in rows:
                resuming.resume(tx, row, "audit")
        _run_cases(audit)
    return {row.id for row in rows}


def _cross_check(
    audit: Audit, past: Past, stores: Collection[str], but: Collection[str]
) -> Iterator[Observation]:
    """An erasure whose subject is now found beyond the mapping gets a receipt that says so."""
    traced, doubts = past.cross_check(stores, but)
    yield from (unchecked(doubt, name, "cross_check") for name, doubt in doubts.items())
    try:
        traced |= {LINK + name: ids for name, ids in past.with_new_ids().items()}
    except StoppedError as stopped:
        yield unchecked(str(cause_of(stopped.stops[0])), LINK + stopped.stops[0].link)
    if traced:
        _run_again(audit, {each for ids in traced.values() for each in ids})
    for name, ids in traced.items():
        yield Observation(
            "traces_found",
            "critical",
            f"The cross-check found traces of {len(ids):,} past erasure(s) that had been clean "
            "here. They were run again, and have new receipts.",
            "`memwarden erasures show` lists the hits, each with its way out. Send the new "
            "receipts to whoever has the old ones.",
            name,
            key=audit.run_id,
            amount=len(ids),
            evidence={"erasures": sorted(ids)[:MAX_EXAMPLES]},
        )


def _erase_again(audit: Audit, back: dict[str, list[Sighting]]) -> Iterator[Observation]:
    with audit.between_erasures():
        # The findings commit with the order to erase, so no crash leaves one without the other.
        with audit.write() as tx:
            ordered = {
                name: [case for each in sightings if (case := _take_up(tx, audit, each))]
                for name, sightings in back.items()
            }
            ordered = {name: cases for name, cases in ordered.items() if cases}
            for name, cases in ordered.items():
                findings.note(tx, audit, "erasures", _came_back(audit, name, cases))
        _run_cases(audit)
    for name, cases in ordered.items():
        with audit.read() as tx:
            for case in cases:
                erasure = service.get(tx, case["id"])
                [state] = (each.state for each in erasure.stores if each.name == name)
                case |= {"attempt": erasure.attempt, "state": state}
        left = sum(case["state"] in {*UNFINISHED, State.HELD} for case in cases)
        outcome = f" Those of {left:,} are still there." if left else " They were erased again."
        yield _came_back(audit, name, cases, outcome)
        if any(case["state"] == State.UNCHECKED for case in cases):
            yield unchecked("the store failed while they were erased again", name, "again")


def _came_back(
    audit: Audit, name: str, cases: list[dict[str, Any]], outcome: str = ""
) -> Observation:
    records = sum(case["records"] for case in cases)
    return Observation(
        "data_came_back",
        "critical",
        f"{records:,} record(s) of {len(cases):,} past erasure(s) came back.{outcome}",
        "Find what put them back, such as a restore or a writer that bypasses the gate. "
        "Send the new receipts to whoever has the old ones.",
        name,
        key=audit.run_id,
        amount=records,
        evidence={"erasures": cases[:MAX_EXAMPLES]},
    )


def _take_up(tx: Tx, audit: Audit, seen: Sighting) -> dict[str, Any] | None:
    """Nothing is deleted of someone who was reopened since the store was read."""
    erasure = fetch_by(tx.db, ErasureRow, id=seen.erasure_id).one()
    if seen.subject is None:
        if not resuming.may_delete_again(tx, erasure):
            return None
        if erasure.status != Status.RUNNING:  # every store, so that no old verdict is signed anew
            resuming.resume(tx, erasure, "audit")
        again = erasure.id
    elif spellings.is_still_erased(tx, seen.subject):
        again = service.open_case(tx, audit.config.settings, [seen.subject]).id
    else:
        return None
    superseded = {"id": erasure.id, "attempt": seen.attempt}
    return {"id": again, "records": seen.records, "supersedes": superseded}


def _never_gone(name: str, sightings: list[Sighting]) -> Observation:
    """These are left to a person: no erasure has yet shown that the store's mapping is right."""
    records, ids = sum(each.records for each in sightings), {s.erasure_id for s in sightings}
    return Observation(
        "data_remains",
        "critical",
        f"It holds {records:,} record(s) of {len(ids):,} past erasure(s), which never visited it "
        "or did not finish there.",
        "Check the store with `memwarden stores check`, then run `memwarden erasures replay`.",
        name,
        amount=records,
        evidence={"erasures": sorted(ids)[:MAX_EXAMPLES]},
        obscures=True,
    )


def _incomplete(audit: Audit) -> Iterator[Observation]:
    """One that a later erasure or a reopening has overtaken no longer counts."""
    stands = erasures.c.whole_tenant | erasures.c.id.in_(select(fence_rows.c.erasure_id))
    query = select(erasures.c.id).filter_by(tenant_id=audit.tenant, status=Status.INCOMPLETE)
    with audit.read() as tx:
        ids = tx.db.scalars(query.where(stands).order_by(erasures.c.id)).all()
    if ids:
        yield Observation(
            "erasure_incomplete",
            "warning",
            f"{len(ids):,} erasure(s) ended incomplete.",
            "`memwarden erasures show` says why. Mend that and erase again, or attest the step.",
            amount=len(ids),
            evidence={"erasures": list(ids[:MAX_EXAMPLES])},
        )
