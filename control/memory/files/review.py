"""A quarantined edit is reviewed, and released, as a change: the file may have moved on."""

from dataclasses import replace

from sqlalchemy import select

from control.base import lines
from control.core.keys.keyring import OwnedKey
from control.core.revisions.blame import ITSELF
from control.core.revisions.content import Content
from control.core.revisions.models import RevisionRow, revisions
from control.core.transaction import Tx
from control.memory.files import reverting, storing, tree
from control.memory.files.document import Document
from control.memory.memories.appending import Labels


def diff(tx: Tx, row: RevisionRow, body: Content) -> str:
    before, after = _sides(tx, row, body)
    return lines.unified(after.path.removeprefix("/"), before.text or None, after.text)


def released(
    tx: Tx, owner: OwnedKey, row: RevisionRow, labels: Labels, body: Content
) -> tuple[Labels, Content]:
    before, document = _sides(tx, row, body)
    active = select(revisions.c.number).filter_by(
        memory_id=row.memory_id, state="active", live=True
    )
    head = tree.revision(tx, row.memory_id, tx.db.scalar(active))
    if not (head and head.head.number == _base(body)):
        current = head.document if head and not head.deleted else Document(document.path)
        document, _ = reverting.undo(current, before=document, after=before)
    return storing.with_document(owner, head.head if head else None, document, labels, body)


def _base(body: Content) -> int | None:
    return body.blame.base if body.blame else None


def _sides(tx: Tx, row: RevisionRow, body: Content) -> tuple[Document, Document]:
    after = Document.of(body, ITSELF)
    if base := tree.revision(tx, row.memory_id, _base(body)):
        return base.document, after
    return replace(after, lines=[each for each in after.lines if ITSELF not in each.origins]), after
