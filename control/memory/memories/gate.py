"""Decides whether a write may be made. Nothing here changes anything, so a refusal leaves no
trace but its audit event."""

from dataclasses import dataclass

from control.access.principal import Principal, out_of_scope
from control.base.errors import Problem
from control.core.transaction import Tx
from control.memory.ledger import references
from control.memory.ledger.references import Citable
from control.memory.recall.log import trace_hash
from control.memory.schemas.memories import Observed, Write
from control.rules import subject_status
from control.rules.policy.rulings import Policy
from control.rules.purposes.service import needs_consent
from control.rules.switches import service as switches
from policies.gate import Decision, Parent, Provenance
from policies.screening import Screened

_IDENTIFIERS = {"key", "category", "type"}
_REMOVALS = {"secret": "secret_removed", "pii": "pii_removed"}


@dataclass(frozen=True)
class Admission:
    decision: Decision
    reasons: list[str]  # the decision's, and what was removed
    observed: Observed | None
    parents: list[Citable]

    @property
    def facts(self) -> dict[str, str]:
        """For the write's audit event."""
        return {"observed": self.observed.action} if self.observed else {}

    def refusal(self) -> Problem:
        reasons = ", ".join(self.decision.reasons)
        return Problem(403, "policy_denied", f"The policy refused: {reasons}.")


def screen(policy: Policy, write: Write) -> Screened:
    """The slow part of the gate. It needs no transaction."""
    return policy.screen.inspect(
        write.text,
        source_kind=write.source.kind,
        explicit=bool(write.explicit),
        metadata=write.metadata,
        labels=[label.name for label in write.labels or []],
        identifiers={"source_id": write.source.id, **write.model_dump(include=_IDENTIFIERS)},
    )


def require_access(tx: Tx, agent: Principal, write: Write) -> None:
    agent.require_scope(tx.keys, write.bank, write.subject, write.purpose)
    if write.subject is None:
        needs_consent(tx, write.purpose)  # for its refusal of a purpose that nobody may use
        require_any_subject(agent)
    elif refusal := subject_status.refusal(tx, write.subject, write.purpose, write.category):
        raise refusal
    targets = {"bank": write.bank, "writer": agent.actor.name, "source": write.source.id}
    if turn := trace_hash(tx, write.trace_id):
        targets["turn"] = turn
    switches.require_writable(tx, **targets)


def access_asked_by(write: Write) -> tuple[str | None, ...]:
    """All that `require_access` reads of a write."""
    return write.bank, write.subject, write.purpose, write.category, write.source.id, write.trace_id


def require_any_subject(agent: Principal) -> None:
    if not agent.any_subject:
        raise out_of_scope("write what every subject's recall would see")


def judge(tx: Tx, policy: Policy, agent: Principal, write: Write, screened: Screened) -> Admission:
    parents = _bind(tx, agent, write.parents or [])
    origin = Provenance(
        purpose=write.purpose,
        source_kind=write.source.kind,
        permitted_source_kinds=agent.source_kinds,
        parents=frozenset(Parent(trust=row.trust, purpose=row.purpose) for row in parents),
        tenant=tx.tenant,
        bank=write.bank,
        writer=agent.actor.name,
        category=write.category,
        memory_type=write.type,
        explicit=bool(write.explicit),
        personal=write.subject is not None,
    )
    return rule_on(policy, origin, screened, parents)


def rule_on(
    policy: Policy, origin: Provenance, screened: Screened, parents: list[Citable]
) -> Admission:
    if not screened.is_searched:
        detail = "The tenant's own patterns take too long on this text. Make them simpler."
        raise Problem(422, "patterns_too_costly", detail)
    ruling = policy.rule_on(origin, screened)
    kinds = {each.kind for each in (*screened.findings, *screened.other_findings)}
    reasons = [*ruling.enforced.reasons, *(why for kind, why in _REMOVALS.items() if kind in kinds)]
    observed = Observed(**ruling.observed.model_dump()) if ruling.observed else None
    return Admission(ruling.enforced, reasons, observed, parents)


def _bind(tx: Tx, agent: Principal, parents: list[str]) -> list[Citable]:
    named = references.resolve(tx, agent, parents).values()
    if not all(heads and all(each.visible for each in heads) for heads in named):
        raise Problem(
            403,
            "parent_unavailable",
            "A parent is not a memory that this token can recall. If it has two heads, cite id@n.",
        )
    return list({each.revision.id: each.revision for heads in named for each in heads}.values())
