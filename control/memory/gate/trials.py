"""Tries a text on the policy in force, for staff, who have no agent's scope. Nothing is stored."""

from pydantic import Field

from control.base.inputs import Input, Name, Tag, Text
from control.memory.gate.checking import Checked, GateFinding
from control.memory.memories.gate import removals
from control.memory.schemas.memories import Observed
from control.rules.policy.rulings import Policy
from policies.gate import Provenance
from policies.rules import SourceKind


class Trial(Input):
    text: Text
    source_kind: SourceKind
    explicit: bool = False
    category: Tag | None = None
    purpose: Name = Field("trial", description="Only custom Rego reads it.")


def try_text(policy: Policy, tenant: str, trial: Trial) -> Checked:
    """As a write about someone, with no parents, that no switch, fence or consent stops."""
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
    ruling = policy.rule_on(origin, screened)
    return Checked(
        action=ruling.enforced.action,
        text=screened.text,
        reasons=[*ruling.enforced.reasons, *removals(screened)],
        findings=[GateFinding(**vars(each)) for each in screened.findings],
        metadata={},
        metadata_findings=[],
        observed=Observed(**ruling.observed.model_dump()) if ruling.observed else None,
    )
