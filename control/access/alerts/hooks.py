"""What the write and recall paths report. A hook takes a write transaction, and runs a query only
when a threshold is reached."""

from control.access.alerts import service
from control.access.principal import Principal
from control.base.errors import Problem
from control.base.logs import log_failure
from control.core.transaction import Tx
from control.core.warden import Warden

# The answers that someone gets who guesses at ids, subjects, banks or tenants.
_MISSES = frozenset({"not_found", "out_of_scope", "parent_unavailable"})


def quarantined(
    tx: Tx,
    agent: Principal,
    source_hash: str,
    memory_id: str | None = None,
    revision: int | None = None,
) -> None:
    """The revision leads a responder to the source's id, which an alert may not hold."""
    if agent.watch.count(tx.tenant, "quarantine_burst", source_hash, undo=tx.undo):
        service.raise_once(tx, agent.watch, "quarantine_burst", source_hash, memory_id, revision)


def asked_about(tx: Tx, agent: Principal, subject: str | None) -> None:
    if subject is None or not agent.any_subject:
        return
    hashed = tx.keys.subject_hash(subject)
    if agent.watch.count(tx.tenant, "subject_enumeration", agent.id, hashed, tx.undo):
        service.raise_once(tx, agent.watch, "subject_enumeration", agent.id)


def refused(tx: Tx, agent: Principal, problem: Problem) -> None:
    """For an item of a batch. A problem that answers a whole request is counted on its way out."""
    if is_one_miss_too_many(agent, problem, tx):
        service.raise_once(tx, agent.watch, "id_enumeration", agent.id)


def is_one_miss_too_many(who: Principal, problem: Problem, tx: Tx | None = None) -> bool:
    # The installation's admin can list everything, and has no tenant to alert.
    if who.tenant is None or problem.code not in _MISSES or problem.counted:
        return False
    problem.counted = True
    return who.watch.count(who.tenant, "id_enumeration", who.id, undo=tx.undo if tx else None)


def raise_for_misses(warden: Warden, who: Principal) -> None:
    """In a transaction of its own, as the request's has ended. A failure changes no answer."""
    assert who.tenant is not None
    try:
        warden.commit(
            who.tenant,
            who.actor,
            lambda tx: service.raise_once(tx, who.watch, "id_enumeration", who.id),
        )
    except Exception as error:
        log_failure("alert not stored", error)
