from fastapi import APIRouter

from control.access.caller import TENANT, Admin, Paging, Responder, ResponderOrAuditor
from control.base.paging import Page
from control.memory.gate.checking import Checked, Trial, try_text
from control.memory.gate.replay import PolicyReplay, replay
from control.rules.policy import versions
from control.rules.policy.rulings import Policy
from control.rules.policy.versions import PolicyVersion
from policies.instructions.rules import Rule, shipped_rules
from policies.rules import TenantRules

router = APIRouter(prefix=f"{TENANT}/policy", tags=["Gate"])


@router.get("")
def get_policy(caller: ResponderOrAuditor) -> PolicyVersion:
    """Read the gate rules that are in force."""
    with caller.read() as tx:
        return versions.latest(tx)


@router.put("")
def save_policy(caller: Admin, body: TenantRules) -> PolicyVersion:
    """Validate gate rules and put them in force, from the next request, as a new version."""
    versions.require_runnable(caller.warden.engines, body)
    with caller.write() as tx:
        return versions.save(tx, body)


@router.get("/versions")
def list_policy_versions(caller: ResponderOrAuditor, cursor: Paging) -> Page[PolicyVersion]:
    """List every version, oldest first. To return to one, save its rules again."""
    with caller.read() as tx:
        return versions.listing(tx, cursor)


@router.get("/shipped-rules")
def list_shipped_rules(caller: ResponderOrAuditor) -> Page[Rule]:
    """List the instruction rules that every tenant starts with."""
    with caller.read():
        return Page(items=list(shipped_rules()), next=None)


@router.post("/replays")
def replay_policy(caller: Responder, body: TenantRules, cursor: Paging) -> PolicyReplay:
    """Try draft rules on past writes, `limit` of them at a time."""
    versions.require_runnable(caller.warden.engines, body)
    with caller.read() as tx:
        found = replay(tx, caller.warden.engines, body, cursor)
    with caller.write() as tx:
        tx.record("policy.replayed", examined=found.examined, diverging=len(found.items))
    return found


@router.post("/trials")
def try_policy(caller: ResponderOrAuditor, body: Trial) -> Checked:
    """Say what the rules in force find in a text, and would do with it. Nothing is stored."""
    with caller.read() as tx:
        policy = Policy.in_force(tx, caller.warden.engines)
    return try_text(policy, caller.tenant, body)
