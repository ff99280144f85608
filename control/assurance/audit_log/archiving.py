"""Moves old events to the archive, a piece at a time.

A piece is written, read back and checked, and only then does one short transaction delete its
events. A crash before that leaves a file that nothing refers to, and the next run writes anew.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from pydantic import BaseModel, Field

from audit import merkle, pieces
from audit.checkpoint import Checkpoint
from audit.log import AuditLog
from audit.merkle import Frontier, ProofError
from audit.pieces import Leaf, Piece
from control.base import clock, locks
from control.base.errors import Problem
from control.core import long_work
from control.core.audit_log import staying
from control.core.audit_log.archive import file_of
from control.core.transaction import SYSTEM, Actor
from control.core.warden import Warden

PIECE_EVENTS, PIECE_BYTES = 2500, 4 << 20
TURN_SECONDS = 20  # for one request, or one tenant's turn
_KIND = "archive"


class Archived(BaseModel):
    events: int = Field(description="How many this call moved.")
    files: list[str] = Field(description="Those that it wrote, within the folder or the prefix.")
    total: int = Field(description="How many of the log's first events are now in the archive.")
    more: bool = Field(description="The call ran out of time. Repeat it to go on.")


class _Draft(NamedTuple):
    origin: str
    before: Frontier
    piece: Piece
    leaves: list[Leaf]


def archive(warden: Warden, tenant: str, actor: Actor, before: datetime) -> Archived:
    if warden.config.settings.audits.archive is None:
        raise Problem(409, "no_archive", "Name a folder or a bucket in [audits.archive] first.")
    with long_work.alone(warden, tenant, _KIND):
        return _move(warden, tenant, actor, before, lambda: False)


def archive_due(warden: Warden, tenant: str, days: int, is_stopping: Callable[[], bool]) -> bool:
    """Whole days, so that a quiet log gets one file a day. Returns whether more is due."""
    before = (clock.now() - timedelta(days)).replace(hour=0, minute=0, second=0, microsecond=0)
    with suppress(locks.Busy), warden.lock(locks.named(_KIND, tenant), wait=0):
        return _move(warden, tenant, SYSTEM, before, is_stopping).more
    return False


def _move(
    warden: Warden, tenant: str, actor: Actor, before: datetime, is_stopping: Callable[[], bool]
) -> Archived:
    deadline = time.monotonic() + TURN_SECONDS
    with warden.read(tenant) as tx:
        size, last = tx.log.size, tx.log.last_piece()
    done = Archived(events=0, files=[], total=last.stop if last else 0, more=False)
    while True:
        with warden.read(tenant) as tx:
            draft = _draft(tx.log, done.total, size, before)
        if draft is None:
            return done
        if not done.files and last:
            # Or a volume that is not mounted, or another bucket, would get half of an archive.
            warden.archive.read(tenant, last)
        elif done.files and (time.monotonic() > deadline or is_stopping()):
            return done.model_copy(update={"more": True})
        _put_away(warden, tenant, actor, draft)
        done.files.append(file_of(tenant, draft.piece))
        done.events += len(draft.leaves)
        done.total = draft.piece.stop


def _draft(log: AuditLog, start: int, size: int, before: datetime) -> _Draft | None:
    """The next piece. A damaged log is left as it is, for whoever must look into it."""
    try:
        if not (old := _old(log, start, min(start + PIECE_EVENTS, size), before)):
            return None
        tree = log.frontier(start)
        piece, leaves = pieces.grow(tree, [each.entry for each in old])
        proof = log.prove_consistency(piece.stop)
        merkle.verify_consistency(piece.stop, log.size, proof, piece.root, log.root())
        if leaves == old:
            return _Draft(log.origin, tree, piece, leaves)
    except (LookupError, ProofError, TypeError, ValueError):
        pass
    detail = f"The events from {start:,} on do not match the log's tree, and stay. Run an audit."
    raise Problem(503, "log_damaged", detail)


def _old(log: AuditLog, start: int, stop: int, before: datetime) -> list[Leaf]:
    if start == stop or not log.stored(start, start + 1)[0].is_before(before):  # the usual case
        return []
    old, spent = list[Leaf](), 0
    for leaf in log.stored(start, stop):
        if spent >= PIECE_BYTES or not leaf.is_before(before):
            break
        old.append(leaf)
        spent += len(leaf.entry)
    return old


def _put_away(warden: Warden, tenant: str, actor: Actor, draft: _Draft) -> None:
    piece = draft.piece
    note = Checkpoint(draft.origin, piece.stop, piece.root).sign(warden.signing_key)
    entries = (each.entry for each in draft.leaves)
    warden.archive.add(tenant, piece, pieces.pack(note, draft.before, entries))
    kept = [each.seq for each in warden.archive.read(tenant, piece) if staying.stays(each.entry)]
    with warden.write(tenant, actor) as tx:
        try:
            tx.log.give_up(piece, kept)
        except ProofError:
            raise Problem(503, "still_applying", "The log has changed meanwhile.", 10) from None
        tx.record("audit.archived", start=piece.start, stop=piece.stop, root=piece.root.hex())
