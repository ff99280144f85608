"""Goes from a trace id to what was recalled and written in that turn."""

from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import select

from control.base.inputs import Identifier, Input
from control.base.rows import fetch
from control.core.revisions.models import revisions
from control.core.transaction import Tx
from control.memory.ledger import recall_window
from control.memory.ledger.recall_models import LoggedRecallRow, recalls
from control.memory.ledger.recall_window import RecallWindow
from control.memory.recall import log
from control.recovery.taint import showing
from control.recovery.taint.showing import Shown

MAX_RECALLS = 100
MAX_RECALLED = 1000  # no earlier recall is added once they list so many memories
MAX_WRITES = 1000


class Trace(Input):
    trace_id: Identifier
    context_sha256: log.Sha256 | None = Field(
        None, description="Of a context from your own logs, to see which recall served it."
    )


class PastRecall(BaseModel):
    id: str
    agent: str
    bank: str
    purpose: str
    created_at: datetime
    context_hash: str
    final_context_hash: str | None = Field(description="After the application's compression.")
    context_matches: bool | None = Field(description="Whether either is `context_sha256`'s.")
    event: int = Field(description="Its sequence number in the audit log.")
    memories: list[Shown]


class Turn(BaseModel):
    recalls: list[PastRecall]
    writes: list[Shown]
    complete: bool = Field(description="False if only the latest recalls or writes are given.")
    window: RecallWindow = Field(description="Recalls outside it may be missing.")


def look_up(tx: Tx, trace: Trace) -> Turn:
    turn = {"tenant_id": tx.tenant, "trace_hash": log.trace_hash(tx, trace.trace_id)}
    latest = select(recalls).filter_by(**turn).order_by(recalls.c.position.desc())
    rows = fetch(tx.db, LoggedRecallRow, latest.limit(MAX_RECALLS + 1)).all()
    written = select(revisions.c.id).filter_by(**turn).order_by(revisions.c.position.desc())
    ids = tx.db.scalars(written.limit(MAX_WRITES + 1)).all()
    sought = trace.context_sha256 and log.context_hash(tx, trace.context_sha256)
    past: list[PastRecall] = []
    for row in rows[:MAX_RECALLS]:
        if sum(len(each.memories) for each in past) < MAX_RECALLED:
            past.insert(0, _past(tx, row, sought))
    return Turn(
        recalls=past,
        writes=[shown for _, shown in sorted(showing.show(tx, ids[:MAX_WRITES]).items())],
        complete=len(rows) == len(past) and len(ids) <= MAX_WRITES,
        window=recall_window.current(tx),
    )


def _past(tx: Tx, row: LoggedRecallRow, sought: str | None) -> PastRecall:
    named = [(name, int(n)) for name, n in (each.split("@") for each in row.memories.split())]
    chains = select(*revisions.c["memory_id", "number", "id"])
    chains = chains.where(revisions.c.memory_id.in_({name for name, _ in named}))
    ids = {(name, number): row_id for name, number, row_id in tx.db.execute(chains)}
    shown = showing.show(tx, (ids[each] for each in named if each in ids))
    hashes = (row.context_hash, row.final_context_hash)
    return PastRecall(
        id=row.id,
        bank=row.bank,
        purpose=row.purpose,
        context_hash=row.context_hash,
        agent=row.reader,
        created_at=row.created_at,
        final_context_hash=row.final_context_hash,
        context_matches=sought in hashes if sought else None,
        event=row.position,
        memories=[
            shown[ids[name, n]]
            if (name, n) in ids
            else Shown(id=name, revision=n, status="deleted")
            for name, n in named
        ],
    )
