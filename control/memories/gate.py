"""Decides whether a write may be made. Nothing here changes anything, so a refusal leaves no
trace but its audit event."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Row

from control.erasures import fences
from control.errors import Problem
from control.memories import parents as lineage
from control.memories.schemas import Write
from control.purposes import consent
from control.purposes.service import needs_consent
from control.switches import service as switches
from control.tokens.principal import Principal, out_of_scope
from control.transaction import Tx
from policies.gate import Decision, Parent, PolicyError, Provenance, WasmGate


@dataclass(frozen=True)
class Admission:
    decision: Decision
    policy_revision: str
    parents: list[Row[Any]]


def admit(tx: Tx, policy: WasmGate, agent: Principal, write: Write) -> Admission:
    agent.require_scope(tx.keys, write.bank, write.subject, write.purpose)
    consent_based = needs_consent(tx, write.purpose)
    if write.subject is None:
        if not agent.any_subject:
            raise out_of_scope("write what every subject's recall would see")
    elif fences.is_fenced(tx, write.subject):
        raise Problem(403, "subject_erased", "The subject was erased and has not been reopened.")
    elif consent_based:
        key = tx.keys.find(tx.keys.subject_owner(write.subject))
        consent.require(tx, key, write.purpose, write.category)
    switches.require_off(
        tx,
        tenant_writes=switches.WHOLE_TENANT,
        bank=write.bank,
        writer=agent.actor.name,
        source=tx.keys.source_hash(write.source.id),
    )
    parents = lineage.bind(tx, agent, write.parents or [])
    decision = _decide(policy, agent, write, parents)
    lineage.require_visible(tx, parents, write.purpose)
    return Admission(decision, policy.revision, parents)


def _decide(policy: WasmGate, agent: Principal, write: Write, parents: list[Row[Any]]) -> Decision:
    provenance = Provenance(
        purpose=write.purpose,
        source_kind=write.source.kind,
        permitted_source_kinds=agent.source_kinds,
        parents=frozenset(Parent(trust=row.trust, purpose=row.purpose) for row in parents),
    )
    try:
        decision = policy.decide(provenance)
    except PolicyError:
        raise Problem(503, "policy_unavailable", "The policy gave no decision.") from None
    if decision.action == "deny":
        raise Problem(403, "policy_denied", f"The policy refused: {', '.join(decision.reasons)}.")
    return decision
