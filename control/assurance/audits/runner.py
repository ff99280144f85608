"""Makes the runs that wait. One that is cut short starts again from its first check."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from sqlalchemy import select, update

from control.access.webhooks import outbox
from control.assurance.audits import findings, service
from control.assurance.audits.checks import CHECKS
from control.assurance.audits.models import AuditRunRow, runs
from control.assurance.audits.observations import UNCHECKED, Audit, Observation, Off, unchecked
from control.assurance.audits.schemas import AuditFinding, Outcome, Result
from control.base import locks
from control.base.errors import Problem, SetupError
from control.base.logs import log_failure
from control.base.rows import fetch
from control.core import subprocess_runner
from control.core.jobs import Job, lane_of
from control.core.transaction import SYSTEM
from control.core.warden import Warden
from stores.contract import StoreError

MAX_ATTEMPTS = 3
_LOCK = "audits"  # the first release takes it for all tenants, and may still be running


@contextmanager
def turn(warden: Warden, tenant: str, wait: float | None = None) -> Iterator[None]:
    """One process at a time audits a tenant."""
    with warden.lock(locks.named(_LOCK, tenant), wait, sharing=_LOCK):
        running = update(runs).filter_by(tenant_id=tenant, status="running")
        with warden.data.write() as connection:  # whoever was running one has died
            connection.execute(running.values(status="waiting"))
        yield


def waiting(warden: Warden, only: str | None = None) -> list[Job]:
    """Each tenant's next run. Those that a person ordered come first."""
    query = select(*runs.c["tenant_id", "id"]).where(service.UNFINISHED)
    query = query.order_by(runs.c.attempts, runs.c.tick.is_not(None), runs.c.id)
    found: dict[str, str] = {}
    with warden.data.read() as connection:
        for tenant, run in connection.execute(query.filter_by(id=only) if only else query):
            found.setdefault(tenant, run)
    return [
        Job(
            run,
            locks.named(_LOCK, tenant),
            partial(_run, warden, tenant, run),
            lane_of(warden, tenant),
        )
        for tenant, run in found.items()
    ]


def _run(warden: Warden, tenant: str, run_id: str) -> None:
    stores = warden.config.settings.stores_of(tenant).values()
    with turn(warden, tenant, wait=0):
        if any(each.heavy for each in stores):
            subprocess_runner.run(warden, perform, tenant, run_id)
        else:
            perform(warden, tenant, run_id)


def perform(
    warden: Warden, tenant: str, run_id: str, watch: Callable[[str], None] | None = None
) -> None:
    """The caller has the turn."""
    with warden.write(tenant, SYSTEM) as tx:
        start = {"status": "running", "started_at": tx.now, "attempts": runs.c.attempts + 1}
        claim = update(runs).filter_by(id=run_id, status="waiting").values(start)
        run = fetch(tx.db, AuditRunRow, claim.returning(runs)).first()
    if run is None:
        return
    audit = Audit(warden, tenant, run_id, tx.now, scheduled=run.tick is not None)
    results, standing = [], []
    for name in CHECKS:
        if name in run.wanted.split() or not run.wanted:
            if watch:
                watch(name)
            seen, off = _observe(audit, run, name)
            with audit.write() as tx:
                found = findings.settle(tx, audit, name, seen)
            outcome: Outcome = "off" if off and not found else _outcome(found)
            ids = [each.id for each in found]
            stores = list(audit.attached) if name == "stores" else []
            results.append(
                Result(name=name, outcome=outcome, detail=off, findings=ids, stores=stores)
            )
            standing += found
    _finish(audit, results, _outcome([each for each in standing if each.state != "accepted"]))


def _observe(audit: Audit, run: AuditRunRow, name: str) -> tuple[list[Observation], str | None]:
    """What the check saw, and why it is off. One that fails does not stop the others."""
    if run.attempts > MAX_ATTEMPTS:
        return [unchecked(f"the run's process ended {MAX_ATTEMPTS} times before it was done")], None
    seen: list[Observation] = []
    try:
        seen.extend(CHECKS[name](audit))
    except Off as reason:
        return seen, str(reason)
    except (Problem, SetupError, StoreError) as error:
        seen.append(unchecked(error))
    except Exception as error:
        log_failure("audit check failed", error)
        seen.append(unchecked(f"the check stopped with {type(error).__name__}"))
    return seen, None


def _outcome(found: list[AuditFinding]) -> Outcome:
    if any(each.kind == UNCHECKED for each in found):
        return "unchecked"
    return "found" if any(each.severity != "advice" for each in found) else "passed"


def _finish(audit: Audit, results: list[Result], outcome: Outcome) -> None:
    status = "clean" if outcome == "passed" else outcome
    saved = json.dumps([each.model_dump() for each in results])
    with audit.write() as tx:
        ended = {"status": status, "finished_at": tx.now, "results": saved}
        tx.db.execute(update(runs).filter_by(id=audit.run_id).values(ended))
        outcomes = {each.name: each.outcome for each in results}
        tx.record("audit.finished", id=audit.run_id, status=status, checks=outcomes)
        run = service.get(tx, audit.run_id).model_dump(mode="json")
        outbox.add(tx, audit.webhook, "audit.finished", run)
