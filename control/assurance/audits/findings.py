"""The life of a finding. People acknowledge or accept it; only a check that ran resolves it."""

import json
from datetime import timedelta
from typing import Any

from sqlalchemy import Select, insert, select, update

from control.access.webhooks import outbox
from control.assurance.audits.models import AuditFindingRow, findings
from control.assurance.audits.observations import UNCHECKED, Audit, Observation
from control.assurance.audits.schemas import Acceptance, AuditFinding, State
from control.base.errors import Problem, not_found
from control.base.ids import new_id
from control.base.rows import fetch, fetch_by
from control.core.transaction import Tx

_UNHANDLED = {"handled_by": None, "reason": None, "accepted_until": None}


def note(tx: Tx, audit: Audit, check: str, seen: Observation) -> None:
    """Open a finding, or bring up to date the one that stands for the same thing."""
    identity = {"check_name": check, "kind": seen.kind, "store": seen.store, "key": seen.key}
    values = {
        **{name: getattr(seen, name) for name in ("severity", "detail", "remedy", "amount")},
        "evidence": json.dumps(seen.evidence),
        "last_seen_at": tx.now,
        "last_run_id": audit.run_id,
    }
    earlier = fetch(tx.db, AuditFindingRow, _unresolved(tx).filter_by(**identity)).first()
    if earlier is None:
        new = {"id": new_id("fnd"), "tenant_id": tx.tenant, "first_seen_at": tx.now}
        added = insert(findings).values(**new, **identity, **values, state="open")
        row = fetch(tx.db, AuditFindingRow, added.returning(findings)).one()
        _announce(tx, audit, "finding.opened", row)
    elif _needs_attention_again(tx, earlier, seen):
        row = _change(tx, earlier.id, **values, **_UNHANDLED, state="open")
        _announce(tx, audit, "finding.reopened", row)
    else:
        row = _change(tx, earlier.id, **values)
        if seen.amount > earlier.amount and seen.severity != "advice":
            _announce(tx, audit, "finding.grown", row)


def _needs_attention_again(tx: Tx, earlier: AuditFindingRow, seen: Observation) -> bool:
    if seen.severity not in (earlier.severity, "advice") and earlier.severity != "critical":
        return True
    has_lapsed = earlier.accepted_until is not None and earlier.accepted_until <= tx.now
    return earlier.state == "accepted" and (has_lapsed or seen.amount > earlier.amount)


def settle(tx: Tx, audit: Audit, check: str, seen: list[Observation]) -> list[AuditFinding]:
    """Record what a check saw, and resolve what it would have seen. Gives what stands."""
    for each in seen:
        note(tx, audit, check, each)
    obscured = {each.store for each in seen if each.obscures}
    standing = []
    for row in fetch(tx.db, AuditFindingRow, _unresolved(tx).filter_by(check_name=check)).all():
        is_hidden = row.kind != UNCHECKED and obscured & {None, row.store}
        if row.last_run_id == audit.run_id or is_hidden:
            standing.append(present(row))
        else:
            resolved = _change(tx, row.id, state="resolved", resolved_at=tx.now)
            _announce(tx, audit, "finding.resolved", resolved)
    return standing


def acknowledge(tx: Tx, finding_id: str) -> AuditFinding:
    """It also takes back an acceptance."""
    return _handle(tx, finding_id, "acknowledged")


def accept(tx: Tx, finding_id: str, acceptance: Acceptance) -> AuditFinding:
    if get(tx, finding_id).kind == UNCHECKED:
        raise Problem(409, "finding_unchecked", "What could not be checked cannot be accepted.")
    until = tx.now + timedelta(acceptance.days) if acceptance.days else None
    return _handle(tx, finding_id, "accepted", reason=acceptance.reason, accepted_until=until)


def _handle(tx: Tx, finding_id: str, state: State, **terms: object) -> AuditFinding:
    if get(tx, finding_id).state == "resolved":
        raise Problem(409, "finding_resolved", "That finding is resolved.")
    values = _UNHANDLED | terms | {"state": state, "handled_by": tx.actor.name}
    finding = present(_change(tx, finding_id, **values))
    facts = finding.model_dump(mode="json", include={"id", "kind", "accepted_until"})
    tx.record(f"finding.{state}", **facts)
    return finding


def get(tx: Tx, finding_id: str) -> AuditFinding:
    row = fetch_by(tx.db, AuditFindingRow, tenant_id=tx.tenant, id=finding_id).first()
    if row is None:
        raise not_found("finding")
    return present(row)


def present(row: AuditFindingRow) -> AuditFinding:
    return AuditFinding(
        **row._asdict() | {"evidence": json.loads(row.evidence)}, check=row.check_name
    )


def _unresolved(tx: Tx) -> Select[Any]:
    query = select(findings).filter_by(tenant_id=tx.tenant).order_by(findings.c.id)
    return query.where(findings.c.state != "resolved")


def _change(tx: Tx, finding_id: str, **values: object) -> AuditFindingRow:
    changed = update(findings).filter_by(id=finding_id).values(values)
    return fetch(tx.db, AuditFindingRow, changed.returning(findings)).one()


def _announce(tx: Tx, audit: Audit, event: str, row: AuditFindingRow) -> None:
    finding = present(row).model_dump(mode="json")
    facts = ("id", "check", "kind", "store", "severity", "amount")
    tx.record(event, **{name: finding[name] for name in facts}, run=audit.run_id)
    if row.severity != "advice":
        outbox.add(tx, audit.webhook, event, finding)
