"""Two-person approval of the steps that no request leads to. Its only state is the audit log."""

from datetime import datetime, timedelta
from typing import Literal

from control.access.caller import Caller
from control.base.errors import Problem
from control.core.audit_log import milestones
from control.core.transaction import Tx
from control.rules.approvals import settings as desk

Step = Literal["offboarding", "key_destruction", "end_of_two_person"]
PATIENCE = timedelta(hours=24)


def require(caller: Caller, step: Step) -> None:
    """Refuse the first person who asks, and let the second through, once."""
    with caller.write() as tx:
        if not desk.current(tx).two_person or tx.keys.store.is_wiped(tx.tenant):
            return
        about = f"{step}:{tx.tenant}"
        if _proposer(tx, about) not in (None, tx.actor.name):
            milestones.record(tx, "step.seconded", about)
            return
        milestones.record(tx, "step.proposed", about)
    detail = "Nothing was done yet. Another admin must ask for the same within 24 hours."
    raise Problem(409, "second_person_needed", detail)


def _proposer(tx: Tx, about: str) -> str | None:
    if not (positions := milestones.positions(tx, [about])):
        return None
    [last] = tx.log.read(max(positions), 1)
    is_fresh = tx.now - datetime.fromisoformat(last["time"]) < PATIENCE
    return last["actor"] if last["action"] == "step.proposed" and is_fresh else None
