"""Revisions as a responder sees them. A switch does not hide their text."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import select

from control.base.db import in_batches
from control.base.rows import fetch
from control.core.revisions import content
from control.core.revisions.content import Content
from control.core.revisions.models import RevisionRow, revisions
from control.core.transaction import Tx
from control.memory.ledger import visibility
from control.memory.ledger.history import is_ended
from control.memory.ledger.withholding import withheld
from control.memory.schemas.memories import Source

Status = Literal[
    "active", "quarantined", "hidden", "superseded", "rolled_back", "forgotten", "ended", "deleted"
]


class Shown(BaseModel):
    id: str
    revision: int
    status: Status = Field(
        description="`hidden` is current, but barred by a switch, a withdrawal or an ancestor."
    )
    bank: str | None = None
    writer: str | None = None
    created_at: datetime | None = None
    subject: str | None = None
    source: Source | None = None
    text: str | None = Field(
        None, description="Null if it is swept, or is erased, restricted or without consent."
    )


def show(tx: Tx, revision_ids: Iterable[int]) -> dict[int, Shown]:
    batches = (select(revisions).where(revisions.c.id.in_(ids)) for ids in in_batches(revision_ids))
    rows = [row for batch in batches for row in fetch(tx.db, RevisionRow, batch)]
    visible = visibility.for_their_own_purposes(tx, rows)
    private = withheld(tx, [row.id for row in rows])
    readable = [row for row in rows if not (row.emptied or row.id in private)]
    bodies = {row.id: body for row, body in content.unseal_each(readable, tx.keys)}
    return {row.id: _shown(tx, row, bodies.get(row.id), row.id in visible) for row in rows}


def record_reading(tx: Tx, action: str, shown: Iterable[Shown], **facts: object) -> None:
    read = [f"{each.id}@{each.revision}" for each in shown if each.text is not None]
    tx.record(action, memories=read, **facts)


def _shown(tx: Tx, row: RevisionRow, body: Content | None, is_visible: bool) -> Shown:
    return Shown(
        id=row.memory_id,
        revision=row.number,
        status=status_of(tx, row, is_visible=is_visible),
        bank=row.bank,
        writer=row.writer,
        created_at=row.created_at,
        subject=body.subject if body else None,
        source=Source(kind=row.source_kind, id=body.source_id) if body else None,
        text=body.own_text if body else None,
    )


def status_of(tx: Tx, row: RevisionRow, *, is_visible: bool) -> Status:
    if is_visible:
        return "active" if row.state == "active" else "quarantined"
    if not row.standing:
        return "forgotten" if row.forgotten_by else "rolled_back"
    if is_ended(row, tx.now):
        return "ended"
    return "hidden" if row.live else "superseded"
