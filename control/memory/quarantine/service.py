"""A release appends a trusted revision with the same origin, so a later switch or rollback on that
origin still reaches it. A rejection ends the write for good."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import select

from control.base.errors import Problem, invalid, not_found
from control.base.paging import Cursor, Page, page_of
from control.base.rows import fetch
from control.core.keys.keyring import OwnedKey
from control.core.revisions import content
from control.core.revisions.content import RELEASED
from control.core.revisions.models import RevisionRow, revisions
from control.core.transaction import Tx
from control.memory.files import review
from control.memory.gate.checking import GateFinding
from control.memory.ledger import lasting_names, visibility
from control.memory.ledger.references import Citable, parents_of
from control.memory.ledger.withholding import withheld
from control.memory.memories import appending
from control.memory.memories.appending import Labels
from control.memory.retention import schedule
from control.memory.schemas.memories import Source
from control.rules.fences import fences

_WAITING = select(revisions).where(
    revisions.c.state == "quarantined",
    revisions.c.ends_at.is_not(None),  # always true of these, and lets an index find them
    visibility.is_current(revisions),
    ~fences.surround(revisions.c.key_id),
)


class Waiting(BaseModel):
    id: str = Field(description="As `id@revision`, so that a review decides on what was read.")
    bank: str
    subject: str | None
    purpose: str
    writer: str
    source: Source
    reasons: list[str]
    text: str = Field(description="For a file, the edit as a diff.")
    metadata: dict[str, Any]
    created_at: datetime
    lapses_at: datetime
    findings: list[GateFinding] | None = Field(
        None, description="Instructions in `text`, if asked."
    )


class Reviewed(BaseModel):
    id: str
    revision: int = Field(description="The new, active revision, or the rejected one.")


def listing(tx: Tx, bank: str | None, cursor: Cursor) -> Page[Waiting]:
    def present(row: RevisionRow) -> Waiting:
        body = content.unseal(row, tx.keys)
        if body.blame:
            body.text = review.diff(tx, row, body)
        return Waiting(
            **{**dict(body), **row._asdict(), "id": f"{row.memory_id}@{row.number}"},
            source=Source(kind=row.source_kind, id=body.source_id),
            lapses_at=row.ends_at,
        )

    query = _WAITING.filter_by(tenant_id=tx.tenant, **({"bank": bank} if bank else {}))
    query = query.params(now=tx.now)
    rows: Page[RevisionRow] = page_of(tx.db, query, revisions.c.id, cursor, lambda row: row)
    private = withheld(tx, [row.id for row in rows.items])
    waiting = [present(row) for row in rows.items if row.id not in private]
    tx.record("quarantine.listed", memories=[each.id for each in waiting])
    return Page(items=waiting, next=rows.next)


def release(tx: Tx, reference: str) -> tuple[Reviewed, int]:
    """Also returns the id of the new revision."""
    row, _ = _waiting(tx, reference)
    if not visibility.among(tx, row.purpose, [row.id]):
        raise Problem(409, "memory_barred", "A switch, a withdrawal or a parent bars this memory.")
    trusted = (_trusted_form(tx, parent) for parent in parents_of(tx, row.id))
    parents = list({parent.id: parent for parent in trusted}.values())
    owner = OwnedKey(row.key_id, tx.keys.by_id(row.key_id))
    body = content.unseal(row, tx.keys)
    body.reasons, body.disarmed = [RELEASED], None
    labels = Labels.of(row, state="active", trust="trusted")
    if body.blame:
        labels, body = review.released(tx, owner, row, labels, body)
    retention, slot = schedule.current(tx), appending.next_slot(tx, row.memory_id, labels.state)
    tx.record("quarantine.released", id=row.memory_id, revision=row.number)
    revision_id = appending.append(tx, retention, owner, slot, labels, body, parents)
    if retention.limits_the_number_of(labels.facts(tx.now)):
        schedule.evict(tx, retention, owner.id, row.bank)
    return Reviewed(id=row.memory_id, revision=slot.number), revision_id


def reject(tx: Tx, reference: str) -> Reviewed:
    row, copies = _waiting(tx, reference)
    lasting_names.end_for_good(tx, copies, "rejected")
    tx.record("quarantine.rejected", id=row.memory_id, revision=row.number)
    return Reviewed(id=row.memory_id, revision=row.number)


def _waiting(tx: Tx, reference: str) -> tuple[RevisionRow, list[int]]:
    """The revision that is named, and the ids of it and its copies."""
    memory_id, _, number = reference.partition("@")
    query = _WAITING.filter_by(memory_id=memory_id).order_by(revisions.c.number)
    found = fetch(tx.db, RevisionRow, query, {"now": tx.now})
    rows = [row for row in found if row.tenant_id == tx.tenant]
    if rows and not number and rows[0].edition > 1:
        raise invalid("id: the memory was revised, so name the revision that you read, as id@3")
    for row in rows:
        if number in ("", str(row.number)):
            return row, [each.id for each in rows]
    raise not_found("memory in quarantine")


def _trusted_form(tx: Tx, parent: Citable) -> Citable:
    if parent.state == "active":
        return parent
    same = {name: getattr(parent, name) for name in ("memory_id", "content_hash")}
    released = select(revisions).filter_by(**same, state="active", standing=True, emptied=False)
    if row := fetch(tx.db, RevisionRow, released.order_by(revisions.c.number.desc())).first():
        return row
    named = f"{parent.memory_id}@{parent.number}"
    raise Problem(409, "parent_quarantined", f"It derives from {named}. Release that first.")
