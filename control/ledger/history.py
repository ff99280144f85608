"""Which revisions of a memory are current, and how that is changed.

A revision stands from when it is written until a rollback undoes it. A memory's heads follow from
its standing revisions alone, so undoing one brings back whatever it had replaced.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Row, insert, select, update

from control.db import in_batches
from control.ledger.models import changes, revisions
from control.transaction import Tx

_COLUMNS = revisions.c["id", "memory_id", "bank", "number", "state", "standing", "live"]


def heads(standing: Mapping[int, str]) -> frozenset[int]:
    """From the states of the standing revisions by number, the numbers that are current.

    They are the latest active revision, and the latest of all if that one is quarantined: a
    quarantined write waits beside an active memory and never displaces it.
    """
    active = [number for number, state in standing.items() if state == "active"]
    return frozenset(max(numbers) for numbers in (active, list(standing)) if numbers)


@dataclass(frozen=True)
class Shift:
    """What a plan does to one memory."""

    flipped: list[Row[Any]]  # revisions that begin or cease to stand
    entering: list[int]  # ids of revisions that become heads
    leaving: list[int]


def plan(tx: Tx, standing: Mapping[int, bool]) -> list[Shift]:
    """Work out what follows if these revisions, by id, are made to stand or not."""
    chains: dict[str, dict[int, Row[Any]]] = defaultdict(dict)
    for ids in in_batches(standing):
        touched = select(revisions.c.memory_id).where(revisions.c.id.in_(ids)).correlate(None)
        for row in tx.db.execute(select(*_COLUMNS).where(revisions.c.memory_id.in_(touched))):
            chains[row.memory_id][row.id] = row
    shifts = (_shift(list(chain.values()), standing) for chain in chains.values())
    return [shift for shift in shifts if shift.flipped]


def _shift(chain: list[Row[Any]], standing: Mapping[int, bool]) -> Shift:
    after = heads({row.number: row.state for row in chain if standing.get(row.id, row.standing)})
    return Shift(
        flipped=[row for row in chain if standing.get(row.id, row.standing) != row.standing],
        entering=[row.id for row in chain if row.number in after and not row.live],
        leaving=[row.id for row in chain if row.number not in after and row.live],
    )


def apply(tx: Tx, shifts: list[Shift], position: int) -> None:
    flipped = [row for shift in shifts for row in shift.flipped]
    _set(tx, (row.id for row in flipped), standing=~revisions.c.standing)
    _set(tx, (each for shift in shifts for each in shift.entering), live=True)
    _set(tx, (each for shift in shifts for each in shift.leaving), live=False)
    entries = [
        {
            "tenant_id": tx.tenant,
            "bank": row.bank,
            "position": position,
            "memory_id": row.memory_id,
            "number": row.number,
            "state": row.state,
            "standing": not row.standing,
        }
        for row in flipped
    ]
    if entries:
        tx.db.execute(insert(changes), entries)


def _set(tx: Tx, revision_ids: Iterable[int], **values: object) -> None:
    for ids in in_batches(revision_ids):
        tx.db.execute(update(revisions).where(revisions.c.id.in_(ids)).values(values))
