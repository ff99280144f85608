"""Which revisions of a memory are current, and how that is changed.

A revision stands from when it is written until it is rolled back or forgotten. A memory's heads
follow from its standing revisions alone, so undoing one brings back whatever it had replaced.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from sqlalchemy import insert, select, update

from control.base.db import in_batches
from control.base.rows import columns_of, fetch
from control.core.revisions.models import ChangeRow, Named, changes, revisions
from control.core.transaction import Tx


class Link(Named, Protocol):
    """A revision, with what decides its place in its memory's chain."""

    id: int
    bank: str
    position: int
    edition: int
    state: str
    standing: bool
    live: bool
    ends_at: datetime | None
    emptied: bool


def heads(standing: Iterable[Link | ChangeRow]) -> frozenset[int]:
    """The editions that are current, given a memory's standing revisions.

    They are the latest active one, and the latest of all if that one is quarantined: a quarantined
    write waits beside an active memory and never displaces it.
    """
    states = {revision.edition: revision.state for revision in standing}
    active = [edition for edition, state in states.items() if state == "active"]
    return frozenset(max(editions) for editions in (active, list(states)) if editions)


def is_ended(revision: Link, now: datetime) -> bool:
    return bool(revision.ends_at and revision.ends_at <= now)


def is_over(revision: Link, now: datetime) -> bool:
    """It has ended, or it only stays as a link in the lineage of others."""
    return revision.emptied or is_ended(revision, now)


@dataclass(frozen=True)
class Shift:
    """What a plan does to one memory."""

    chain: list[Link]  # all of its revisions, as they were
    flipped: list[Link]  # revisions that begin or cease to stand
    entering: list[int]  # ids of revisions that become heads
    leaving: list[int]
    before: frozenset[int]  # the editions that are current
    after: frozenset[int]

    @property
    def memory_id(self) -> str:
        return str(self.chain[0].memory_id)


def plan(tx: Tx, standing: Mapping[int, bool]) -> list[Shift]:
    """Work out what follows if these revisions, by id, are made to stand or not."""
    chains: dict[str, dict[int, Link]] = defaultdict(dict)
    for ids in in_batches(standing):
        touched = select(revisions.c.memory_id).where(revisions.c.id.in_(ids)).correlate(None)
        query = select(*columns_of(revisions, Link)).where(revisions.c.memory_id.in_(touched))
        for row in fetch(tx.db, Link, query):
            chains[row.memory_id][row.id] = row
    shifts = (_shift(list(chain.values()), standing, tx.now) for chain in chains.values())
    return [shift for shift in shifts if shift.flipped]


def _shift(chain: list[Link], wanted: Mapping[int, bool], now: datetime) -> Shift:
    def will_stand(row: Link) -> bool:
        return wanted.get(row.id, row.standing) and (row.standing or not is_ended(row, now))

    current = heads(row for row in chain if will_stand(row))
    live = {row.id for row in chain if will_stand(row) and row.edition in current}
    before = {row.edition for row in chain if row.live and not is_over(row, now)}
    after = {row.edition for row in chain if row.id in live and not is_over(row, now)}
    return Shift(
        chain=chain,
        flipped=[row for row in chain if will_stand(row) != row.standing],
        entering=[row.id for row in chain if row.id in live and not row.live],
        leaving=[row.id for row in chain if row.id not in live and row.live],
        before=frozenset(before),
        after=frozenset(after),
    )


def apply(tx: Tx, shifts: list[Shift], position: int) -> None:
    flipped = [row for shift in shifts for row in shift.flipped]
    back = [row for row in flipped if not row.standing]
    undone = [row for row in flipped if row.standing]
    change(tx, (row.id for row in undone), standing=False)
    change(tx, (row.id for row in back), standing=True, forgotten_at=None)
    change(tx, (each for shift in shifts for each in shift.entering), live=True, retired_at=None)
    change(tx, (each for shift in shifts for each in shift.leaving), live=False, retired_at=tx.now)
    note(tx, undone, position, standing=False)
    note(tx, back, position, standing=True)


def note(tx: Tx, rows: Iterable[Link], position: int, *, standing: bool) -> None:
    """Enter in the bank's history that these revisions came or went."""
    entry = {"tenant_id": tx.tenant, "position": position, "standing": standing}
    copied = ("bank", "memory_id", "number", "edition", "state")
    if entries := [entry | {name: getattr(row, name) for name in copied} for row in rows]:
        tx.db.execute(insert(changes), entries)


def still_at(tx: Tx, positions: Mapping[int, int]) -> set[int]:
    """Of revisions that an earlier transaction read, by id, those that are still there. SQLite may
    have given a deleted one's id to another write, even of another tenant."""
    query = select(*revisions.c["id", "tenant_id", "position"])
    batches = (tx.db.execute(query.where(revisions.c.id.in_(ids))) for ids in in_batches(positions))
    rows = (row for batch in batches for row in batch)
    return {each for each, tenant, at in rows if (tenant, at) == (tx.tenant, positions[each])}


def change(tx: Tx, revision_ids: Iterable[int], **values: object) -> None:
    for ids in in_batches(revision_ids):
        tx.db.execute(update(revisions).where(revisions.c.id.in_(ids)).values(values))
