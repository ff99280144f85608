"""Opens runs and reports on them and their findings. `runner` does the work."""

import json
from collections.abc import Collection
from datetime import datetime

from sqlalchemy import insert, select

from control.assurance.audits import findings
from control.assurance.audits.models import AuditRunRow, runs
from control.assurance.audits.models import findings as finding_rows
from control.assurance.audits.schemas import AuditFinding, FindingFilter, Run
from control.base.errors import not_found
from control.base.ids import new_id
from control.base.paging import Cursor, Page, page_of
from control.base.rows import fetch, fetch_by
from control.core import queue
from control.core.transaction import Tx

UNFINISHED = runs.c.status.in_(["waiting", "running"])


def open_run(tx: Tx, checks: Collection[str] = (), tick: datetime | None = None) -> Run:
    """A run of the same checks that has yet to start will do as well."""
    same = {"tenant_id": tx.tenant, "wanted": " ".join(sorted(set(checks))), "status": "waiting"}
    row = fetch_by(tx.db, AuditRunRow, **same).first()
    if row is None:
        new = {"id": new_id("run"), "tick": tick, "started_by": tx.actor.name, "created_at": tx.now}
        added = insert(runs).values(**same, **new, attempts=0, results="[]")
        row = fetch(tx.db, AuditRunRow, added.returning(runs)).one()
        tx.record("audit.ordered", id=row.id, scheduled=tick is not None)
        queue.wake(tx.db, "audit", row.id)
    return _present(row)


def get(tx: Tx, run_id: str) -> Run:
    row = fetch_by(tx.db, AuditRunRow, tenant_id=tx.tenant, id=run_id).first()
    if row is None:
        raise not_found("audit run")
    return _present(row)


def list_runs(tx: Tx, cursor: Cursor) -> Page[Run]:
    return page_of(tx.db, select(runs).filter_by(tenant_id=tx.tenant), runs.c.id, cursor, _present)


def list_findings(tx: Tx, wanted: FindingFilter) -> Page[AuditFinding]:
    query = select(finding_rows).filter_by(tenant_id=tx.tenant)
    if wanted.state == "unresolved":
        query = query.where(finding_rows.c.state != "resolved")
    elif wanted.state:
        query = query.filter_by(state=wanted.state)
    if wanted.run:
        ids = [each for result in get(tx, wanted.run).checks for each in result.findings]
        query = query.where(finding_rows.c.id.in_(ids))
    return page_of(tx.db, query, finding_rows.c.id, wanted, findings.present)


def _present(row: AuditRunRow) -> Run:
    return Run(**row._asdict(), checks=json.loads(row.results))
