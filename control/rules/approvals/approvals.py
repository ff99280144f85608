"""Two-person approval. Only the named approvers count as people, and it takes two of them to change
the list or to issue a token for one. So no admin can make up a second person.

A step that no request leads to has no state but the audit log.
"""

import json
from collections.abc import Collection
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Literal

from sqlalchemy import select

from control.access.caller import Caller
from control.access.tokens.models import tokens
from control.access.tokens.schemas import NewToken
from control.base.errors import Problem, invalid
from control.core.audit_log import milestones
from control.core.transaction import Actor, Tx
from control.rules.approvals import settings as desk
from control.rules.approvals.settings import Desk, person

Step = Literal["offboarding", "key_destruction", "end_of_two_person", "approvers", "token"]
PATIENCE = timedelta(hours=24)
_APPROVING_ROLES = ("admin", "privacy")


def approver(settings: Desk, actor: Actor) -> str:
    """Who acts. Refuses anyone who is not named."""
    if (name := person(actor.name)) not in settings.approvers:
        raise Problem(403, "not_an_approver", "Only the tenant's named approvers may do this.")
    return name


def among(settings: Desk, actors: Collection[str]) -> set[str]:
    """The people behind those actors who are approvers still."""
    return set(map(person, actors)) & set(settings.approvers)


def require(caller: Caller, step: Step) -> None:
    with caller.write() as tx:
        if is_seconded(tx, step):
            return
    raise second_person_needed()


def is_seconded(tx: Tx, step: Step, **asked: object) -> bool:
    """No for the first approver who asks, and yes, once, for another who asks for the same. After
    a no, commit and raise `second_person_needed`."""
    settings = desk.current(tx)
    if not settings.two_person or tx.keys.store.is_wiped(tx.tenant):
        return True
    name, about = approver(settings, tx.actor), f"{step}:{tx.tenant}"
    if asked:
        about += f":{sha256(json.dumps(asked).encode()).hexdigest()[:32]}"
    seconded = bool(among(settings, _proposers(tx, about)) - {name})
    milestones.record(tx, "step.seconded" if seconded else "step.proposed", about, **asked)
    return seconded


def second_person_needed() -> Problem:
    detail = "Nothing was done yet. Another approver must ask for the same within 24 hours."
    return Problem(409, "second_person_needed", detail)


def may_issue(tx: Tx, token: NewToken) -> bool:
    """As `is_seconded`."""
    if token.role in _APPROVING_ROLES and among(desk.current(tx), [token.name]):
        return is_seconded(tx, "token", name=token.name, role=token.role)
    return True


def change_settings(caller: Caller, wanted: Desk) -> Desk:
    with caller.write() as tx:
        present = desk.current(tx)
        wanted.approvers = _approvers(tx, present, wanted)
        if not wanted.two_person:  # the installation's admin is the way out if approvers are lost
            agreed = caller.principal.tenant is None or is_seconded(tx, "end_of_two_person")
        elif wanted.approvers != present.approvers:
            agreed = is_seconded(tx, "approvers", approvers=wanted.approvers)
        else:
            agreed = True
        if agreed:
            return desk.save(tx, wanted)
    raise second_person_needed()


def _approvers(tx: Tx, present: Desk, wanted: Desk) -> list[str]:
    if not wanted.two_person:
        return []
    live = select(tokens.c.name).filter_by(tenant_id=tx.tenant, revoked_at=None)
    holders = set(map(person, tx.db.scalars(live.where(tokens.c.role.in_(_APPROVING_ROLES)))))
    named = set(map(person, wanted.approvers))
    if present.two_person:
        # One admin alone issued those tokens, and may have kept them.
        if early := sorted(named.difference(present.approvers) & holders):
            raise invalid(f"approvers: revoke the tokens of {early[0]} first, and issue one after")
        if not named or named == set(present.approvers):
            return present.approvers
    named = named or holders | {person(tx.actor.name)}
    if not 2 <= len(named) <= desk.MAX_APPROVERS:
        raise invalid(f"approvers: name from 2 to {desk.MAX_APPROVERS:,} people")
    return sorted(named)


def _proposers(tx: Tx, about: str) -> list[str]:
    if not (positions := milestones.positions(tx, [about])):
        return []
    [last] = tx.log.read(max(positions), 1)
    is_fresh = tx.now - datetime.fromisoformat(last["time"]) < PATIENCE
    return [last["actor"]] if last["action"] == "step.proposed" and is_fresh else []
