"""Answers whether the memories that an agent cites may justify its tool call."""

from pydantic import BaseModel, Field

from control.access.principal import Principal
from control.base.inputs import Identifier, Label
from control.core.transaction import Tx
from control.memory.ledger import references
from control.memory.schemas.memories import Scoped
from control.rules.policy.rulings import Policy
from control.rules.purposes.service import needs_consent
from policies.gate import Ground, Permission, ToolCall
from policies.rules import ToolName

_UNAVAILABLE = Ground(available=False)


class Action(Scoped):
    subject: Identifier | None = Field(description="On whose behalf the tool would be called.")
    tool: ToolName
    memories: list[Label] = Field(
        min_length=1, max_length=1000, description="Their ids. `id@3` names one revision."
    )


class Verdict(BaseModel):
    allowed: bool
    reasons: list[str]
    unfit: list[str] = Field(description="The cited memories that are quarantined or unavailable.")
    observed: Permission | None = Field(None, description="In observe-only mode, the full answer.")


def check(tx: Tx, policy: Policy, agent: Principal, action: Action) -> Verdict:
    agent.require_scope(tx.keys, action.bank, action.subject, action.purpose)
    needs_consent(tx, action.purpose)
    owners = tx.keys.in_scope(action.bank, action.subject)

    def ground(cited: references.Cited) -> Ground:
        row = cited.revision
        in_place = row.key_id in owners and (row.bank, row.purpose) == (action.bank, action.purpose)
        if not (cited.visible and in_place):
            return _UNAVAILABLE
        return Ground(available=True, trust=row.trust, source_kind=row.source_kind)

    grounds = {
        reference: [ground(each) for each in heads] or [_UNAVAILABLE]
        for reference, heads in references.resolve(tx, agent, action.memories).items()
    }
    call = ToolCall(
        tool=action.tool,
        identity=agent.actor.name,
        memories=frozenset(each for found in grounds.values() for each in found),
        tenant=tx.tenant,
        purpose=action.purpose,
    )
    permission, observed = policy.permit(call)
    # An id that names nothing is the caller's own text, so it is counted and not logged.
    known = [name for name, found in grounds.items() if _UNAVAILABLE not in found]
    tx.record(
        "action.checked",
        tool=action.tool,
        memories=known,
        unavailable=len(grounds) - len(known),
        **permission.model_dump(),
    )
    unfit = [name for name, found in grounds.items() if any(g.trust != "trusted" for g in found)]
    return Verdict(**permission.model_dump(), unfit=unfit, observed=observed)
