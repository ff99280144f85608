"""Says what a rollback does to each memory."""

import json
from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import get_args

from sqlalchemy import select

from control.base.db import in_batches
from control.base.errors import Problem
from control.base.paging import Cursor
from control.core.revisions.models import changes, revisions
from control.core.transaction import Tx
from control.memory.files import rollback as files
from control.memory.files.rollback import Rewrite
from control.memory.ledger import history, texts, visibility
from control.memory.ledger.history import Shift
from control.memory.ledger.withholding import withheld
from control.memory.retention import schedule
from control.recovery.rollbacks.choosing import Choice
from control.recovery.rollbacks.schemas import Outcome, Step, count_steps
from control.recovery.taint.spread import Cause

MAX_KEPT = 10_000


@dataclass(frozen=True)
class Plan:
    shifts: dict[str, Shift]  # by memory
    rewrites: dict[str, Rewrite]  # by file
    steps: list[Step]
    digest: str

    @property
    def banks(self) -> list[str]:
        return sorted({shift.chain[0].bank for shift in self.shifts.values()})

    @property
    def counts(self) -> dict[str, int]:
        return count_steps(Counter(step.outcome for step in self.steps))


def make(tx: Tx, choice: Choice) -> Plan:
    shifts = {shift.memory_id: shift for shift in history.plan(tx, choice.standing)}
    planned = ((name, files.plan(tx, shift, choice.causes)) for name, shift in shifts.items())
    rewrites = {name: rewrite for name, rewrite in planned if rewrite}
    found = (_step(shift, choice, rewrites.get(name)) for name, shift in shifts.items())
    steps = [step for step in found if step]
    steps += _kept(tx, choice, shifts)
    return Plan(shifts, rewrites, in_order(steps), _digest(tx, shifts))


def in_order(steps: Iterable[Step]) -> list[Step]:
    order = get_args(Outcome)
    return sorted(steps, key=lambda step: (order.index(step.outcome), step.id))


def digest_of(tx: Tx, plan: Plan, revision_ids: Container[int]) -> str:
    """Of the part of a plan that flips these."""
    shifts = plan.shifts.items()
    return _digest(tx, {name: each for name, each in shifts if each.flipped[0].id in revision_ids})


def require_same(expected: str | None, digest: str) -> None:
    if expected not in (None, digest):
        raise Problem(409, "plan_changed", "Those memories have changed since. Plan again.")


def apply(tx: Tx, choice: Choice, shifts: list[Shift], position: int) -> None:
    history.apply(tx, shifts, position)
    # Undoing a forget later must not bring back what is undone here.
    undone = {each for each, stands in choice.standing.items() if not stands}
    history.change(tx, undone.difference(choice.forgotten), forgotten_by=None)
    history.change(tx, choice.forgotten, forgotten_at=tx.now)
    flipped = (row for shift in shifts for row in shift.flipped)
    # When a memory ends depends on whether it is forgotten.
    schedule.refresh(
        tx, {r.memory_id for r in flipped if not r.standing or r.id in choice.forgotten}
    )


def page(tx: Tx, plan: Plan, cursor: Cursor) -> tuple[list[Step], str | None]:
    """The same before the plan is applied and after."""
    start = cursor.after_number() + 1
    steps = plan.steps[start : start + cursor.limit]
    shifts = [plan.shifts[step.id] for step in steps if step.outcome != "kept"]
    diffs = texts.diffs(tx, {shift.memory_id: _sides(shift) for shift in shifts})
    query = select(*revisions.c["id", "memory_id", "purpose"])
    batches = in_batches(each for shift in shifts for each in shift.entering)
    back = [row for ids in batches for row in tx.db.execute(query.where(revisions.c.id.in_(ids)))]
    standing = {row.id: not row.standing for each in plan.shifts.values() for row in each.flipped}
    visible = visibility.as_heads(tx, back, standing)
    recalled = {row.memory_id for row in back if row.id in visible}
    for step in steps:
        if rewrite := plan.rewrites.get(step.id):
            if not withheld(tx, [rewrite.basis.head.id]):
                step.diff, step.lines = rewrite.diff or None, rewrite.conflicts
        else:
            step.diff = diffs.get(step.id)
            step.hidden = step.outcome == "restored" and step.id not in recalled
    end = start + len(steps)
    return steps, str(end - 1) if end < len(plan.steps) else None


def _step(shift: Shift, choice: Choice, rewrite: Rewrite | None) -> Step | None:
    causes = {choice.causes.get(row.id) for row in shift.flipped}
    cause = next((each for each in get_args(Cause) if each in causes), None)
    outcome: Outcome
    if rewrite:
        outcome = "conflict" if rewrite.conflicts else "restored" if rewrite.diff else "kept"
    elif shift.after - shift.before:
        outcome = "restored"
    elif shift.before - shift.after:
        outcome = "removed"
    elif cause and shift.after:
        outcome = "conflict"
    else:
        return None
    return Step(id=shift.memory_id, bank=shift.chain[0].bank, outcome=outcome, cause=cause)


def _sides(shift: Shift) -> tuple[texts.Editions, texts.Editions]:
    if shift.before != shift.after:
        return shift.before, shift.after
    return frozenset([max(row.edition for row in shift.flipped)]), shift.after


def _kept(tx: Tx, choice: Choice, shifts: dict[str, Shift]) -> list[Step]:
    if choice.since is None:
        return []
    banks = {shift.chain[0].bank for shift in shifts.values()}
    written = select(*changes.c["memory_id", "bank"]).filter_by(tenant_id=tx.tenant, standing=True)
    written = written.where(changes.c.bank.in_(banks), changes.c.position > choice.since)
    has_head = select(revisions.c.id).filter_by(memory_id=changes.c.memory_id)
    written = written.where(has_head.where(visibility.is_current(revisions)).exists())
    kept: dict[str, str] = {}
    with tx.db.execute(written.execution_options(yield_per=1000), {"now": tx.now}) as rows:
        for memory_id, bank in rows:
            if memory_id not in shifts:
                kept[memory_id] = bank
            if len(kept) == MAX_KEPT:
                break
    return [Step(id=memory_id, bank=bank, outcome="kept") for memory_id, bank in kept.items()]


def _digest(tx: Tx, shifts: dict[str, Shift]) -> str:
    """Of what is flipped, and of the state of every memory that this touches."""
    state = [
        [
            memory_id,
            sorted(row.number for row in shift.flipped),
            sorted((row.number, row.standing, history.is_over(row, tx.now)) for row in shift.chain),
        ]
        for memory_id, shift in sorted(shifts.items())
    ]
    return "plan_" + tx.keys.index_key.digest("rollback", json.dumps(state).encode())[:14].hex()
