"""Checks past erasures again, and erases what has come back."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import select

from control import apart
from control.audits import findings
from control.audits.observations import MAX_EXAMPLES, Audit, Observation, unchecked
from control.audits.rereading import Past, Sighting
from control.erasures import resuming, runner, service, spellings
from control.erasures.models import erasures
from control.erasures.models import fences as fence_rows
from control.erasures.schemas import NewErasure
from control.jobs import job_lock
from control.transaction import Tx
from control.warden import Warden
from erase.verdict import UNFINISHED, State, Status
from stores.contract import StoreError


def check(audit: Audit) -> Iterator[Observation]:
    yield from _finish_running(audit)
    past, back = Past(audit), {}
    for name, store in past.stores.items():
        try:
            seen = past.reread(name, store)
        except StoreError as error:
            yield unchecked(error, name)
            continue
        if returned := [each for each in seen.sightings if each.was_erased]:
            back[name] = returned
        if others := [each for each in seen.sightings if not each.was_erased]:
            yield _never_gone(name, others)
        if seen.doubts:
            yield unchecked("; ".join(dict.fromkeys(seen.doubts)), name)
    if back:
        yield from _erase_again(audit, back)
    yield from audit.missing()
    yield from _incomplete(audit)


def _finish_running(audit: Audit) -> Iterator[Observation]:
    """Without a server, nothing else finishes an erasure that was cut short."""
    running = select(erasures.c.id).filter_by(tenant_id=audit.tenant, status=Status.RUNNING)
    with audit.read() as tx:
        before = set(tx.db.scalars(running))
    if before:
        with job_lock(audit.warden):
            _run_cases(audit.warden)
            with audit.read() as tx:
                stuck = before.intersection(tx.db.scalars(running))
        if stuck:
            yield unchecked(f"{len(stuck):,} erasure(s) are waiting, and cannot run", key="waiting")


def _run_cases(warden: Warden) -> None:
    if warden.serves and runner.needs_a_heavy_store(warden):  # for another tenant's case
        apart.run(warden, runner.run_waiting)
    else:
        runner.run_waiting(warden)


def _erase_again(audit: Audit, back: dict[str, list[Sighting]]) -> Iterator[Observation]:
    with job_lock(audit.warden):
        # The findings commit with the order to erase, so no crash leaves one without the other.
        with audit.write() as tx:
            ordered = {
                name: [case for each in sightings if (case := _take_up(tx, audit, each))]
                for name, sightings in back.items()
            }
            ordered = {name: cases for name, cases in ordered.items() if cases}
            for name, cases in ordered.items():
                findings.note(tx, audit, "erasures", _came_back(audit, name, cases))
        _run_cases(audit.warden)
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
    erasure = tx.db.execute(select(erasures).filter_by(id=seen.erasure_id)).one()
    if seen.subject is None:
        if not resuming.may_delete_again(tx, erasure):
            return None
        if erasure.status != Status.RUNNING:  # every store, so that no old verdict is signed anew
            resuming.resume(tx, erasure, "audit")
        again = erasure.id
    elif spellings.is_still_erased(tx, seen.subject):
        request = NewErasure(subject=seen.subject)
        again = service.open_erasure(tx, audit.warden.config.settings, request).id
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
