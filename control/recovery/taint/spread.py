"""From bad writes to their descendants, to the recalls that served those, and on to what was
written later in the same turns. It reads only what is tainted, whatever the size of the bank."""

from collections.abc import Collection, Container, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, FromClause, Select, and_, null, select

from control.base.db import in_batches
from control.base.errors import not_found
from control.base.rows import fetch
from control.core.revisions.models import memories, revisions
from control.core.transaction import Tx
from control.memory.ledger import recall_window
from control.memory.ledger.descent import with_descendants
from control.memory.ledger.recall_models import LoggedRecallRow, recalls, servings
from control.memory.ledger.tombstone_models import departed
from control.recovery.taint.origin import Origin

Cause = Literal["direct", "derived", "suspected"]


class Write(NamedTuple):
    row_id: int | None  # None if it has been erased or swept
    position: int
    memory_id: str
    number: int
    bank: str
    writer: str
    trace_hash: str | None
    created_at: datetime


_STORED = select(*revisions.c["id", *Write._fields[1:]])
_DEPARTED = select(null(), *departed.c[Write._fields[1:]])
_waited = revisions.alias("waited")
_RELEASES = _STORED.join(
    _waited,
    and_(
        *(
            revisions.c[name] == _waited.c[name]
            for name in ("memory_id", "fingerprint", "content_hash")
        ),
        revisions.c.number > _waited.c.number,
    ),
).where(_waited.c.state == "quarantined", revisions.c.state == "active")


@dataclass
class Taint:
    causes: dict[Write, Cause] = field(default_factory=dict)
    recalls: dict[str, LoggedRecallRow] = field(default_factory=dict)  # that served them, by id
    outside: int = 0  # how many were followed to recalls that the log may have lost

    def stored(self, *causes: Cause) -> dict[int, Write]:
        wanted = (each for each, cause in self.causes.items() if cause in causes or not causes)
        return {each.row_id: each for each in wanted if each.row_id is not None}

    def count(self, cause: Cause) -> int:
        return sum(each == cause for each in self.causes.values())


def written_by(tx: Tx, origin: Origin, after: int = -1) -> list[Write]:
    def among(query: Select[Any], table: FromClause) -> Iterator[Write]:
        ours = query.where(table.c.tenant_id == tx.tenant, table.c.position > after)
        return _writes(tx, ours.where(*origin.conditions(tx, table)))

    return [*among(_STORED, revisions), *among(_DEPARTED, departed)] if origin.named else []


def named(tx: Tx, references: Iterable[str]) -> list[Write]:
    """Every revision of each `id`, or the one that `id@3` names and its merged copies, which say
    the same. Raises for an unknown one."""
    found: list[Write] = []
    for reference in references:
        memory_id, _, number = reference.partition("@")
        ours = select(memories.c.id).filter_by(tenant_id=tx.tenant, id=memory_id)
        query = _STORED.add_columns(revisions.c.edition).where(revisions.c.memory_id.in_(ours))
        chain = tx.db.execute(query).all()
        if not (editions := {row.edition for row in chain if number in ("", str(row.number))}):
            raise not_found("memory")
        found += (Write._make(row[:-1]) for row in chain if row.edition in editions)
    return found


def at(tx: Tx, places: Iterable[tuple[str, int]]) -> list[Write]:
    """The writes, each given as its memory and position, that still leave a trail."""
    found: list[Write] = []
    for batch in in_batches(places):
        ids, positions = zip(*batch, strict=True)
        stored = _writes(tx, _STORED.where(revisions.c.memory_id.in_(ids)))
        gone = _departed(tx, departed.c.position.in_(positions))
        wanted = set(batch)
        found += (each for each in (*stored, *gone) if (each.memory_id, each.position) in wanted)
    return found


def follow(
    tx: Tx, bad: Collection[Write], *, suspects: bool = True, cleared: Container[int] = ()
) -> Taint:
    """`cleared` has the positions of writes that a responder found good, in a tainted turn."""
    bad = [*bad, *_releases(tx, bad)]
    fresh = _descendants(tx, bad)
    taint = Taint(dict.fromkeys(fresh, "derived"))
    taint.causes |= dict.fromkeys(bad, "direct")
    while fresh and suspects:
        later = _written_after(tx, _new_recalls(tx, taint, fresh))
        new = {each for each in later if each.position not in cleared and each not in taint.causes}
        fresh = {each for each in _descendants(tx, new) if each not in taint.causes}
        taint.causes |= dict.fromkeys(fresh, "suspected")
    if suspects:
        window = recall_window.current(tx)
        taint.outside = sum(not window.covers(write.created_at) for write in taint.causes)
    return taint


def _releases(tx: Tx, writes: Iterable[Write]) -> Iterator[Write]:
    """A release from quarantine makes the same write again, under a later number and time."""
    for ids in in_batches(each.row_id for each in writes if each.row_id is not None):
        yield from _writes(tx, _RELEASES.where(_waited.c.id.in_(ids)))


def _descendants(tx: Tx, writes: Collection[Write]) -> set[Write]:
    """With the writes themselves. What is stored never derives from what is deleted."""
    found = set(writes)
    ids = {each.row_id for each in writes if each.row_id is not None}
    for batch in in_batches(with_descendants(tx, ids) - ids):
        found.update(_writes(tx, _STORED.where(revisions.c.id.in_(batch))))
    parents = set(found)
    while parents:
        batches = in_batches(each.position for each in parents)
        children = (_departed(tx, departed.c.parent_position.in_(batch)) for batch in batches)
        parents = set[Write]().union(*children) - found
        found |= parents
    return found


def _new_recalls(tx: Tx, taint: Taint, writes: Iterable[Write]) -> dict[str, int]:
    """Adds those that served these writes, and gives the position of the first in each trace."""
    firsts: dict[str, int] = {}
    for positions in in_batches(each.position for each in writes):
        served = select(servings.c.recall_id).filter_by(tenant_id=tx.tenant)
        served = served.where(servings.c.revision_position.in_(positions))
        for row in fetch(tx.db, LoggedRecallRow, select(recalls).where(recalls.c.id.in_(served))):
            if row.id not in taint.recalls and row.trace_hash:
                firsts[row.trace_hash] = min(row.position, firsts.get(row.trace_hash, row.position))
            taint.recalls[row.id] = row
    return firsts


def _written_after(tx: Tx, firsts: dict[str, int]) -> Iterator[Write]:
    for traces in in_batches(firsts):
        stored = _STORED.filter_by(tenant_id=tx.tenant).where(revisions.c.trace_hash.in_(traces))
        for each in (*_writes(tx, stored), *_departed(tx, departed.c.trace_hash.in_(traces))):
            if each.position > firsts[str(each.trace_hash)]:
                yield each


def _departed(tx: Tx, condition: ColumnElement[bool]) -> Iterator[Write]:
    return _writes(tx, _DEPARTED.where(departed.c.tenant_id == tx.tenant, condition))


def _writes(tx: Tx, query: Select[Any]) -> Iterator[Write]:
    return map(Write._make, tx.db.execute(query).all())
