"""The blast radius: what is tainted, who was served it, and what cannot be known."""

from collections import defaultdict
from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import exists, select

from control.base.paging import Cursor, Page
from control.core.revisions.models import lineage, revisions
from control.core.transaction import Tx
from control.memory.ledger import recall_window
from control.memory.ledger.recall_models import LoggedRecallRow, recalls, servings
from control.memory.ledger.recall_window import RecallWindow
from control.recovery.taint import copies, showing
from control.recovery.taint.showing import Shown
from control.recovery.taint.spread import Cause, Taint, Write

MAX_COUNTED = 10_000


class Sizing(Cursor):
    compare: int = Field(
        10_000, ge=0, le=10**9, description="How many later writes to compare, for near copies."
    )


class Tainted(Shown):
    cause: Cause
    parents: list[str] = Field([], description="Its tainted parents, as `id@revision`.")
    served_to: list[str] = Field([], description="The agents that recalled it.")
    in_window: bool = Field(description="If false, `served_to` may lack some.")


class NearCopy(Shown):
    likeness: float = Field(description="The share of the tainted text's word pairs that it has.")
    like: str = Field(description="The tainted revision, as `id@revision`.")


class Reader(BaseModel):
    name: str
    recalls: int
    people: int
    first_at: datetime
    last_at: datetime


class RadiusCounts(BaseModel):
    bad_writes: int
    derived: int = Field(description="Revisions that declare a tainted ancestor.")
    suspected: int = Field(description="Written in a turn that was served taint, or from such.")
    banks: int
    recalls: int
    turns: int = Field(description="Trace ids. Their conversations may still hold the text.")
    agents: int
    people: int


class Unknown(BaseModel):
    """Where the taint may have gone unseen."""

    recalls_without_trace: int = Field(description="What was written in those turns is not known.")
    recalls_without_subject: int = Field(description="Who was served is not known.")
    writes_without_lineage: int = Field(
        description="Later writes by agents that were served taint, with no parents and no trace "
        f"to clear them. The count stops at {MAX_COUNTED:,} for each agent."
    )
    writes_outside_window: int = Field(
        description="Tainted writes that may have been served in recalls that the log has lost. "
        "Unless it is 0, those who were served, and the suspects, may be more than are counted."
    )
    unbound_stores: list[str] = Field(description="Attached stores, whose reads are not logged.")


class BlastRadius(BaseModel):
    first_write: Tainted | None
    last_write: Tainted | None
    counts: RadiusCounts
    window: RecallWindow = Field(description="For which the recall log has every recall.")
    unknown: Unknown
    agents: list[Reader]
    writes: Page[Tainted]
    near_copies: list[NearCopy]
    near_copies_compared: int
    near_copies_complete: bool = Field(description="False if there may be more.")


def measure(tx: Tx, taint: Taint, sizing: Sizing, stores: list[str]) -> BlastRadius:
    ordered = sorted(taint.causes, key=lambda write: write.position)
    bad = [write for write in ordered if taint.causes[write] == "direct"]
    start = sizing.after_number()
    rest = [write for write in ordered if write.position > start]
    page, stored = rest[: sizing.limit], taint.stored()
    alike = copies.look_for(tx, taint, sizing.compare if sizing.after is None else 0)
    listed = [*page, *bad[:1], *bad[-1:]]
    ids = (write.row_id for write in listed if write.row_id is not None)
    shown = showing.show(tx, {*ids, *alike.found})
    parents, served_to = _tainted_parents(tx, stored, listed), _served_to(tx, listed)
    window = recall_window.current(tx)

    def tainted(write: Write) -> Tainted:
        gone = {**write._asdict(), "id": write.memory_id, "revision": write.number}
        fields = dict(shown[write.row_id]) if write.row_id else {**gone, "status": "deleted"}
        return Tainted(
            **fields,
            cause=taint.causes[write],
            parents=sorted(parents[write.row_id]),
            served_to=sorted(served_to[write.position]),
            in_window=window.covers(write.created_at),
        )

    return BlastRadius(
        first_write=tainted(bad[0]) if bad else None,
        last_write=tainted(bad[-1]) if bad else None,
        counts=counts(taint),
        window=window,
        unknown=unknown(tx, taint, stores),
        agents=readers(taint),
        writes=Page(
            items=list(map(tainted, page)), next=str(page[-1].position) if rest != page else None
        ),
        near_copies=[
            NearCopy(
                **dict(shown[at]),
                likeness=share,
                like=f"{stored[model].memory_id}@{stored[model].number}",
            )
            for at, (share, model) in alike.found.items()
        ],
        near_copies_compared=alike.compared,
        near_copies_complete=alike.complete,
    )


def counts(taint: Taint) -> RadiusCounts:
    served = taint.recalls.values()
    return RadiusCounts(
        bad_writes=taint.count("direct"),
        derived=taint.count("derived"),
        suspected=taint.count("suspected"),
        banks=len({write.bank for write in taint.causes}),
        recalls=len(served),
        turns=len({row.trace_hash for row in served} - {None}),
        agents=len({row.reader for row in served}),
        people=len({row.person for row in served} - {None}),
    )


def readers(taint: Taint) -> list[Reader]:
    return [
        Reader(
            name=name,
            recalls=len(rows),
            people=len({row.person for row in rows} - {None}),
            first_at=rows[0].created_at,
            last_at=rows[-1].created_at,
        )
        for name, rows in _by_reader(taint).items()
    ]


def unknown(tx: Tx, taint: Taint, stores: list[str]) -> Unknown:
    served = taint.recalls.values()
    return Unknown(
        recalls_without_trace=sum(row.trace_hash is None for row in served),
        recalls_without_subject=sum(row.person is None for row in served),
        writes_without_lineage=sum(
            _unclear(tx, taint, rows) for rows in _by_reader(taint).values()
        ),
        writes_outside_window=taint.outside,
        unbound_stores=stores,
    )


def _tainted_parents(
    tx: Tx, stored: dict[int, Write], writes: list[Write]
) -> defaultdict[int | None, set[str]]:
    edges = select(*lineage.c["revision_id", "parent_id"])
    edges = edges.where(lineage.c.revision_id.in_({each.row_id for each in writes} - {None}))
    found = defaultdict[int | None, set[str]](set)
    for child, parent_id in tx.db.execute(edges):
        if parent := stored.get(parent_id):
            found[child].add(f"{parent.memory_id}@{parent.number}")
    return found


def _served_to(tx: Tx, writes: list[Write]) -> defaultdict[int, set[str]]:
    position = servings.c.revision_position
    query = select(position, recalls.c.reader).distinct().where(servings.c.tenant_id == tx.tenant)
    query = query.join_from(servings, recalls, recalls.c.id == servings.c.recall_id)
    found = defaultdict[int, set[str]](set)
    for at, reader in tx.db.execute(query.where(position.in_({each.position for each in writes}))):
        found[at].add(reader)
    return found


def _by_reader(taint: Taint) -> dict[str, list[LoggedRecallRow]]:
    grouped = defaultdict(list)
    for row in sorted(taint.recalls.values(), key=lambda row: row.position):
        grouped[row.reader].append(row)
    return grouped


def _unclear(tx: Tx, taint: Taint, served: list[LoggedRecallRow]) -> int:
    """One agent's. After a tainted recall with no trace id, a write's own trace proves nothing."""
    theirs = select(revisions.c.id).filter_by(tenant_id=tx.tenant, writer=served[0].reader)
    theirs = theirs.where(~exists().where(lineage.c.revision_id == revisions.c.id))
    queries = [theirs.filter_by(trace_hash=None).where(revisions.c.position > served[0].position)]
    if untraced := [row.position for row in served if row.trace_hash is None]:
        queries.append(theirs.where(revisions.c.position > untraced[0]))
    known = taint.stored()
    found = {each for q in queries for each in tx.db.scalars(q.limit(MAX_COUNTED + len(known)))}
    return min(len(found - known.keys()), MAX_COUNTED)
