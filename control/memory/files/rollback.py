"""A rollback's step for files. Every revision holds the whole file, so undoing one that others
were built on takes one more: the file as it is, without that change."""

from collections.abc import Container
from dataclasses import dataclass
from functools import lru_cache

from control.core.keys.keyring import OwnedKey
from control.core.revisions.blame import is_file
from control.core.transaction import SYSTEM, Tx
from control.memory.files import reverting, storing, tree
from control.memory.files.document import Document
from control.memory.files.reverting import Conflict
from control.memory.files.tree import File
from control.memory.ledger import history, texts
from control.memory.ledger.history import Shift
from control.memory.memories.appending import Labels
from control.memory.retention import schedule
from control.rules.fences import fences


@dataclass(frozen=True)
class Rewrite:
    basis: File
    document: Document
    conflicts: list[Conflict]
    diff: str


def plan(tx: Tx, shift: Shift, tainted: Container[int]) -> Rewrite | None:
    """None where falling back on another revision is all that it takes."""
    if not is_file(shift.memory_id):
        return None
    rows = {row.number: row for row in shift.chain if row.state == "active"}
    flipped = {row.number for row in shift.flipped} & rows.keys()
    stood = {number for number, row in rows.items() if row.standing}
    if not (flipped and (stands := stood ^ flipped)) or history.is_ended(rows[max(stands)], tx.now):
        return None

    @lru_cache(maxsize=4)
    def opened(number: int | None) -> File | None:
        return tree.revision(tx, shift.memory_id, number)

    def sides(number: int) -> tuple[Document, Document] | None:
        if (after := opened(number)) is None:
            return None
        before = opened(after.base) if after.base else None
        if after.base and before is None:
            return None
        return before.document if before else Document(after.document.path), after.document

    # If a sweep has emptied the revision to fall back on, its lines live on in the undone ones.
    shown = opened(max(stood, default=None))
    basis = opened(max(stands)) or shown
    if basis is None or basis.deleted or fences.is_fenced_key(tx, basis.head.key_id):
        return None
    if bad := {number for number in flipped if rows[number].id in tainted}:
        if not (steps := {number for number in bad if number <= basis.head.number}):
            return None
        document, conflicts = reverting.without(basis.document, steps, rows.keys() - stands, sides)
    elif max(stands) > (last := max(flipped)):  # a rollback is undone, after later edits
        ends = (
            opened(max((n for n in side if n <= last), default=None)) for side in (stands, stood)
        )
        before, after = (each.document if each else Document(basis.path) for each in ends)
        document, conflicts = reverting.undo(basis.document, before, after)
    else:
        return None
    was = {shift.memory_id + shown.path: shown.body.text} if shown and not shown.deleted else {}
    diff = texts.diff(was, {shift.memory_id + document.path: document.text})
    return Rewrite(basis, document, conflicts, diff)


def apply(tx: Tx, rewrite: Rewrite, rollback_id: str) -> None:
    head = rewrite.basis.head
    origin = {"writer": SYSTEM.name, "source_hash": tx.keys.source_hash(rollback_id)}
    labels = Labels.of(head, **origin, trace_hash=None)
    body = rewrite.basis.body.model_copy(update={"source_id": rollback_id, "reasons": []})
    owner = OwnedKey(head.key_id, tx.keys.by_id(head.key_id))
    _, revision_id = storing.append(tx, owner, head, rewrite.document, labels, body)
    # Retention counts from this date, and a rollback must not prolong the file's life.
    history.change(tx, [revision_id], created_at=head.created_at)
    schedule.refresh(tx, [head.memory_id])
