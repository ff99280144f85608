"""Applies a plan in short transactions. Each takes whole memories, so none is ever half undone,
and each is journalled and can be undone by itself. Only the last says that the rollback is applied.
One that was cut short is finished by asking for it again, since what is done plans as nothing."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, select

from control.access.caller import Caller
from control.base.db import in_batches
from control.base.parts import PART_COST, in_parts
from control.core.audit_log import milestones
from control.core.revisions.blame import is_file
from control.core.revisions.models import revisions
from control.core.transaction import Tx
from control.memory.files import rollback as files
from control.memory.ledger import history
from control.memory.ledger.descent import with_descendants
from control.memory.memories import forgetting
from control.recovery.rollbacks import plans, records, replaying
from control.recovery.rollbacks.choosing import Choice
from control.recovery.rollbacks.plans import Plan
from control.recovery.snapshots import service as snapshots

REVISION_COST, FILE_COST = 20, PART_COST // 10
_FORGOTTEN = revisions.c.forgotten_at.is_not(None)

Positions = dict[int, int]  # of revisions, by id


@dataclass(frozen=True)
class Order:
    choice: Choice
    facts: dict[str, Any] = field(default_factory=dict)  # for its audit event
    incident: str | None = None
    undoes: str | None = None
    bank: str | None = None  # to take a snapshot of, first
    finish: Callable[[Tx], None] | None = None  # in the last transaction


class Work(NamedTuple):
    """What one read has worked out."""

    order: Order
    plan: Plan
    parts: list[Positions]
    log_size: int
    forgotten: set[int]


def prepare(tx: Tx, order: Order, plan: Plan) -> Work:
    """Memories that regain a revision come last, or what derives from that might show before it is
    undone."""
    wanted, memories = order.choice.standing, defaultdict[str, Positions](dict)
    query = select(*revisions.c["id", "memory_id", "position"])
    for ids in in_batches(wanted):
        for each, memory, position in tx.db.execute(query.where(revisions.c.id.in_(ids))):
            memories[memory][each] = position

    def turn(memory: str) -> tuple[bool, int]:
        return any(wanted[each] for each in memories[memory]), min(memories[memory].values())

    def cost(memory: str) -> int:
        return REVISION_COST * len(memories[memory]) + FILE_COST * is_file(memory)

    parts = [
        {each: position for memory in part for each, position in memories[memory].items()}
        for part in in_parts(sorted(memories, key=turn), cost)
    ]
    return Work(order, plan, parts or [{}], tx.log.size, _among(tx, wanted, _FORGOTTEN))


def apply(
    caller: Caller, rollback_id: str, work: Work, *, exactly: bool
) -> tuple[Plan, str | None]:
    """Returns what was done, and the snapshot from before. With `exactly`, it does not begin if the
    first part has changed since it was planned."""
    order, planned, snapshot = work.order, work.plan, None
    done = Plan({}, {}, [], planned.digest)
    steps = {step.id: step for step in planned.steps if step.id not in planned.shifts}
    for number, part in enumerate(work.parts, 1):
        with caller.write() as tx:
            choice = _as_of_now(tx, work, part)
            plan = plans.make(tx, choice)
            if number == 1 and exactly:
                plans.require_same(plans.digest_of(tx, planned, part), plan.digest)
            if number == 1 and order.bank:
                snapshot = snapshots.take(tx, order.bank, f"before {rollback_id}", for_undo=True).id
            steps.update((step.id, step) for step in plan.steps)
            done.shifts.update(plan.shifts)
            done.rewrites.update(plan.rewrites)
            if is_last := number == len(work.parts):
                done.steps.extend(steps.values())
                facts = order.facts | ({"undo": snapshot} if order.bank else {}) | done.counts
                position = milestones.record(tx, "rollback.applied", rollback_id, **facts)
            else:
                position = tx.record("rollback.advanced", id=rollback_id, **plan.counts)
            links = records.Links(rollback_id, order.incident, order.undoes, is_last)
            _apply_part(tx, links, choice, plan, position)
            if is_last and order.finish:
                order.finish(tx)
    return replace(done, steps=plans.in_order(done.steps)), snapshot


def _apply_part(tx: Tx, links: records.Links, choice: Choice, plan: Plan, position: int) -> None:
    replaying.journal(tx, links, choice)
    forgetting.note_return(tx, plan.shifts.values())
    forgetting.note_forgotten_again(tx, choice.forgotten)
    plans.apply(tx, choice, list(plan.shifts.values()), position)
    for rewrite in plan.rewrites.values():
        files.apply(tx, rewrite, links.id)
    records.add_part(tx, links, plan.banks, position, tx.now)


def _as_of_now(tx: Tx, work: Work, part: Positions) -> Choice:
    """Since the plan, what was forgotten stays so, and what was derived from a taint is tainted."""
    chosen, ids = work.order.choice, history.still_at(tx, part)
    returning = {each for each in ids if chosen.standing[each]}
    ids -= _among(tx, returning, _FORGOTTEN) - work.forgotten
    causes = {each: chosen.causes[each] for each in ids if each in chosen.causes}
    derived = with_descendants(tx, causes) - causes.keys()
    new = _among(tx, derived, revisions.c.position >= work.log_size)
    return Choice(
        {each: chosen.standing[each] for each in ids} | dict.fromkeys(new, False),
        causes | dict.fromkeys(new, "derived"),
        forgotten=[each for each in ids if each in chosen.forgotten],
    )


def _among(tx: Tx, ids: Iterable[int], condition: ColumnElement[bool]) -> set[int]:
    query = select(revisions.c.id).where(condition)
    batches = (query.where(revisions.c.id.in_(each)) for each in in_batches(ids))
    return {each for batch in batches for each in tx.db.scalars(batch)}
