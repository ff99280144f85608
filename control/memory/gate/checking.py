"""Says what would become of a write."""

from typing import Literal

from pydantic import BaseModel, Field

from control.access.caller import Caller
from control.base.errors import Problem
from control.memory.memories import gate
from control.memory.schemas.memories import Observed, Write
from control.rules.policy.rulings import Policy
from policies.findings import Kind


class FindingType(BaseModel):
    kind: Kind
    type: str


class GateFinding(FindingType):
    start: int = Field(description="In characters of the text as it was sent.")
    end: int


class Checked(BaseModel):
    action: Literal["allow", "quarantine", "deny"]
    text: str = Field(description="What would be stored.")
    reasons: list[str]
    findings: list[GateFinding]
    metadata: dict[str, object]
    metadata_findings: list[FindingType] = Field(description="In the metadata and the labels.")
    observed: Observed | None = None


def check(caller: Caller, write: Write) -> Checked:
    agent = caller.principal
    with caller.read() as tx:
        agent.require_scope(tx.keys, write.bank, write.subject, write.purpose)
        policy = Policy.in_force(tx, caller.warden.engines)
        screened = gate.screen(policy, write)
        others = sorted({(each.kind, each.type) for each in screened.other_findings})
        refusal = Checked(
            action="deny",
            text=screened.text,
            reasons=[],
            findings=[GateFinding(**vars(each)) for each in screened.findings],
            metadata=screened.metadata,
            metadata_findings=[FindingType(kind=kind, type=name) for kind, name in others],
        )
        try:
            gate.require_access(tx, agent, write)
            admission = gate.judge(tx, policy, agent, write, screened)
        except Problem as problem:
            if problem.status != 403:
                raise
            return refusal.model_copy(update={"reasons": [problem.code]})
    outcome = {"reasons": admission.reasons, "observed": admission.observed}
    return refusal.model_copy(update={"action": admission.decision.action, **outcome})
