"""Says what would become of a write. Nothing is stored."""

from typing import Literal

from pydantic import BaseModel, Field

from control.access.caller import Caller
from control.base.errors import Problem
from control.base.inputs import Input, Name, Tag, Text
from control.memory.memories import gate
from control.memory.schemas.memories import Observed, Write
from control.rules.policy.rulings import Policy
from policies.findings import Kind
from policies.gate import Provenance
from policies.rules import SourceKind
from policies.screening import Screened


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


class Trial(Input):
    text: Text
    source_kind: SourceKind
    explicit: bool = False
    category: Tag | None = None
    purpose: Name = Field("trial", description="Only custom Rego reads it.")


def check(caller: Caller, write: Write) -> Checked:
    agent = caller.principal
    with caller.read() as tx:
        agent.require_scope(tx.keys, write.bank, write.subject, write.purpose)
        policy = Policy.in_force(tx, caller.warden.engines)
        screened = gate.screen(policy, write)
        try:
            gate.require_access(tx, agent, write)
            admission = gate.judge(tx, policy, agent, write, screened)
        except Problem as problem:
            if problem.status != 403:
                raise
            return _checked(screened, "deny", [problem.code], None)
    return _checked(screened, admission.decision.action, admission.reasons, admission.observed)


def try_text(policy: Policy, tenant: str, trial: Trial) -> Checked:
    """For staff, who have no agent's scope. The text is judged as a write about someone, with no
    parents, that no switch, fence or consent stops."""
    screened = policy.screen.inspect(
        trial.text, source_kind=trial.source_kind, explicit=trial.explicit
    )
    origin = Provenance(
        **trial.model_dump(exclude={"text"}),
        tenant=tenant,
        personal=True,
        permitted_source_kinds=frozenset([trial.source_kind]),
        parents=frozenset(),
    )
    admission = gate.rule_on(policy, origin, screened, [])
    return _checked(screened, admission.decision.action, admission.reasons, admission.observed)


def _checked(
    screened: Screened, action: str, reasons: list[str], observed: Observed | None
) -> Checked:
    others = sorted({(each.kind, each.type) for each in screened.other_findings})
    return Checked(
        action=action,
        text=screened.text,
        reasons=reasons,
        findings=[GateFinding(**vars(each)) for each in screened.findings],
        metadata=screened.metadata,
        metadata_findings=[FindingType(kind=kind, type=name) for kind, name in others],
        observed=observed,
    )
