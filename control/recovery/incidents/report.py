"""An incident's timeline and counts. Each line is an audit event with its inclusion proof, and the
counts are logged as one more event, so that a report can be checked with the public key alone."""

from base64 import b64encode
from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import BaseModel, Field
from sqlalchemy import select

from control.base.db import in_batches
from control.core.audit_log import milestones
from control.core.revisions.models import revisions
from control.core.transaction import Tx
from control.memory.ledger import recall_window, visibility
from control.memory.ledger.recall_window import RecallWindow
from control.memory.ledger.snapshot_models import snapshots
from control.recovery import incident_cases
from control.recovery.incidents import service, store_evidence
from control.recovery.incidents.schemas import Incident
from control.recovery.rollbacks.models import rollbacks
from control.recovery.store_snapshots.schemas import IncidentStore
from control.recovery.taint import radius, spread
from control.recovery.taint.spread import Taint


class Figures(BaseModel):
    counts: radius.RadiusCounts
    window: RecallWindow
    unknown: radius.Unknown
    agents: list[radius.Reader]
    still_recallable: int = Field(description="Tainted revisions that an agent could recall now.")
    stores: list[IncidentStore] = Field(description="What was done in attached stores.")


class TimelineEntry(BaseModel):
    what: str
    event: dict[str, Any]
    proof: list[str] = Field(description="RFC 9162 hashes in base64, up to the checkpoint's root.")


class TenantReport(Figures):
    tenant: str
    incident: Incident
    timeline: list[TimelineEntry] = Field(description="The last event holds the figures.")
    checkpoint: str = Field(description="A C2SP signed note.")


class IncidentReport(BaseModel):
    format: Literal[1] = 1
    made_at: datetime
    tenants: list[TenantReport]
    markdown: str


def of_incident(
    tx: Tx, incident_id: str, stores: list[str], key: Ed25519PrivateKey
) -> TenantReport:
    case = incident_cases.load(tx, incident_id)
    incident, taint = service.present(tx, case), spread.follow(tx, case.bad_writes(tx))
    figures = Figures(
        counts=radius.counts(taint),
        window=recall_window.current(tx),
        unknown=radius.unknown(tx, taint, stores),
        agents=radius.readers(taint),
        still_recallable=_still_recallable(tx, taint),
        stores=store_evidence.summary(tx, incident),
    )
    lines = sorted((_of_the_response(tx, incident, figures) | _of_the_attack(taint)).items())
    lines.append((tx.log.size, "Incident reported"))
    facts = {**figures.model_dump(mode="json"), "timeline": list(map(list, lines))}
    tx.record("incident.reported", id=incident_id, **facts)
    timeline = [
        TimelineEntry(
            what=what,
            event=tx.log.read(seq, 1)[0],
            proof=[b64encode(step).decode() for step in tx.log.prove_inclusion(seq)],
        )
        for seq, what in lines
    ]
    return TenantReport(
        **dict(figures),
        tenant=tx.tenant,
        incident=incident,
        timeline=timeline,
        checkpoint=tx.log.checkpoint(key),
    )


def _still_recallable(tx: Tx, taint: Taint) -> int:
    query = select(*revisions.c["id", "purpose"])
    batches = (query.where(revisions.c.id.in_(ids)) for ids in in_batches(taint.stored()))
    rows = [row for batch in batches for row in tx.db.execute(batch)]
    return len(visibility.for_their_own_purposes(tx, rows))


def _of_the_attack(taint: Taint) -> dict[int, str]:
    spans = {
        name: [write.position for write, its in taint.causes.items() if its == cause]
        for cause, name in (
            ("direct", "bad write"),
            ("derived", "derived write"),
            ("suspected", "suspected write"),
        )
    }
    spans["tainted recall"] = [row.position for row in taint.recalls.values()]
    lines: dict[int, str] = {}
    for name, positions in spans.items():
        if positions:
            lines |= {max(positions): f"Last {name}", min(positions): f"First {name}"}
    return lines


def _of_the_response(tx: Tx, incident: Incident, figures: Figures) -> dict[int, str]:
    ids = [
        each.id
        for each in (incident, incident.hold, incident.switch, incident.suspects_switch)
        if each
    ]
    ids += tx.db.scalars(select(rollbacks.c.id).filter_by(incident_id=incident.id))
    ids += (store.snapshot for store in figures.stores if store.snapshot)
    ids += (each.id for store in figures.stores for each in store.rollbacks)
    taken = select(snapshots.c.position).filter_by(tenant_id=tx.tenant, name=incident.id)
    positions = milestones.positions(tx, ids).union(tx.db.scalars(taken))
    scopes = {each.id: each.scope for each in (incident.switch, incident.suspects_switch) if each}
    return {seq: _describe(tx.log.read(seq, 1)[0], scopes) for seq in positions}


def _describe(event: dict[str, Any], scopes: Mapping[str, str]) -> str:
    """`scopes` are those of the incident's switches, by id."""
    facts = event["facts"]
    what = str(event["action"]).replace(".", " ").replace("_", " ").capitalize()
    if event["action"].startswith("store_quarantine."):
        where = "into" if event["action"].endswith("moved") else "back from"
        return f"{facts['records']} record(s) moved {where} quarantine"
    if event["action"].endswith("rollback.applied"):
        counts = "{removed} removed, {restored} restored, {conflicts} in conflict".format(**facts)
        return f"{'Rollback undone' if facts.get('undoes') else what}: {counts}"
    if event["action"].startswith("switch."):
        return f"{what} on {scopes[facts['id']].replace('_', ' ')}"
    return what
