"""Rebuilds the audit tree from its events, and compares it with the checkpoints kept outside."""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from audit.checkpoint import open_checkpoint
from audit.merkle import Frontier, ProofError, leaf_hash
from audit.pieces import Leaf, Piece
from control.assurance.audits.checkpoints import Head, Shelf
from control.assurance.audits.observations import MAX_EXAMPLES, Audit, Observation, unchecked
from control.base.errors import Problem
from control.core.audit_log import archive, staying
from stores.contract import StoreError

EVENTS_PER_READ = 5000  # a long transaction would keep SQLite from scrubbing its log
_RESTORED = b'{"action":"backup.restored",'


def check(audit: Audit) -> Iterator[Observation]:
    shelf, kept = None, set[Head]()
    if place := audit.settings.checkpoints:
        try:
            shelf = Shelf(place, audit.config.base, audit.tenant)
            kept = shelf.heads()  # before the log is read, so that none can be newer than it
        except StoreError as error:
            shelf = None
            yield unchecked(error)
    else:
        yield Observation(
            "no_checkpoints",
            "advice",
            "No checkpoint is kept outside the database, so a log that was rewritten or cut off "
            "together with its head would pass.",
            "Name a folder or a bucket in [audits.checkpoints].",
        )

    key = audit.warden.signing_key
    with audit.read() as tx:
        note = tx.log.checkpoint(key)
    signed = open_checkpoint(note, key.public_key())
    head = Head(signed.size, signed.root)
    tree = _Rebuilt(audit, head.size, {each.size for each in kept} | {head.size})
    is_whole = tree.first_damaged is None and head in tree.heads
    if not is_whole:
        yield Observation(
            "log_damaged",
            "critical",
            "The events no longer rebuild the log's own tree: one was edited, removed or moved.",
            "Treat it as an incident. Keep a copy of the database, and compare it with a backup.",
            evidence={"size": head.size, "first_damaged_seq": tree.first_damaged},
        )
    if tree.unreachable:
        yield unchecked(tree.unreachable, key="archive")
    if tree.spoilt:
        yield Observation(
            "archive_damaged",
            "critical",
            f"{len(tree.spoilt):,} file(s) of the archive are missing or were changed, so their "
            "events cannot be read or proved.",
            "Put them back from a copy of the archive. Otherwise treat it as an incident.",
            amount=len(tree.spoilt),
            evidence={"files": tree.spoilt[:MAX_EXAMPLES]},
        )
    if shelf:
        unmet = [each for each in sorted(kept - tree.heads) if each.size not in tree.passed_over]
        yield from _contradictions(shelf, unmet, tree, audit.warden.public_keys)
        if is_whole and head not in kept:
            shelf.add(head, note)
    yield from _backlog(audit)


def _backlog(audit: Audit) -> Iterator[Observation]:
    if not (days := audit.settings.archive and audit.settings.archive.after_days):
        return
    with audit.read() as tx:
        start = last.stop if (last := tx.log.last_piece()) else 0
        oldest = tx.log.stored(start, start + 1)
    overdue = audit.now - timedelta(days + 1, hours=audit.settings.backlog_hours)
    with suppress(LookupError, TypeError, ValueError):  # a damaged event has its own finding
        if oldest[0].is_before(overdue):
            yield Observation(
                "archive_backlog",
                "warning",
                "Events that are due for the archive are still in the database.",
                "Run `memwarden audit archive`, which says what is in the way.",
                evidence={"first_seq": start},
            )


class _Rebuilt:
    def __init__(self, audit: Audit, size: int, wanted: set[int]) -> None:
        self.heads: set[Head] = set()
        self.first_damaged: int | None = None
        self.restored_at: str | None = None
        self.unreachable: str | None = None  # why the archive is
        self.spoilt: list[str] = []  # its files that are missing or changed
        self.passed_over: set[int] = set()  # wanted sizes inside a piece that was not read
        self._audit, self._wanted, self._tree = audit, wanted, Frontier()
        start = 0
        while start < size:
            with audit.read() as tx:
                piece = tx.log.piece_at(start)
                stop = min(piece.stop if piece else start + EVENTS_PER_READ, size)
                stored = tx.log.stored(start, stop)
            if piece:
                self._add_piece(piece, range(start, stop), stored)
            else:
                self._add(stored)
            start = stop
        self.size = self._tree.size

    def _add(self, leaves: list[Leaf]) -> None:
        for seq, entry, stored in leaves:
            position = self._tree.size
            subtrees = b"".join(self._tree.append(leaf_hash(entry)))
            if (seq, stored) != (position, subtrees):
                self._damaged(position)
            self._note_head()
            if self.first_damaged is None and entry.startswith(_RESTORED):
                self.restored_at = json.loads(entry)["time"]

    def _add_piece(self, piece: Piece, span: range, stored: list[Leaf]) -> None:
        """The span is less than the piece if that was made during this check."""
        if leaves := [each for each in self._read(piece) if each.seq in span]:
            self._add(leaves)
            lacking = {each for each in leaves if staying.stays(each.entry)}.difference(stored)
            if odd := lacking | set(stored).difference(leaves):
                self._damaged(min(odd).seq)
            return
        # The hashes that stayed stand in for it, so that the rest of the log is still checked.
        self.passed_over |= {each for each in self._wanted if span.start < each < span.stop}
        with self._audit.read() as tx:
            self._tree = tx.log.frontier(span.stop)
        self._note_head()

    def _read(self, piece: Piece) -> list[Leaf]:
        try:
            return (
                []
                if self.unreachable
                else self._audit.warden.archive.read(self._audit.tenant, piece)
            )
        except Problem as problem:
            if problem.code == archive.DAMAGED:
                self.spoilt.append(archive.file_of(self._audit.tenant, piece))
            else:
                self.unreachable = problem.detail
            return []

    def _note_head(self) -> None:
        if self._tree.size in self._wanted:
            self.heads.add(Head(self._tree.size, self._tree.root()))

    def _damaged(self, seq: int) -> None:
        if self.first_damaged is None:
            self.first_damaged = seq


def _contradictions(
    shelf: Shelf, heads: list[Head], tree: _Rebuilt, keys: list[Ed25519PublicKey]
) -> Iterator[Observation]:
    ours = [each for each in heads if _is_signed(shelf.read(each), each, keys)]
    if ours:
        restore = f" The log says that a backup was restored at {tree.restored_at}."
        yield Observation(
            "log_rewritten",
            "critical",
            f"The log does not extend {len(ours):,} of its checkpoints, so it was rewritten or cut "
            f"off within its first {ours[0].size:,} events.{restore if tree.restored_at else ''}",
            "If a restore explains it, accept this finding. Otherwise treat it as an incident.",
            amount=len(ours),
            evidence={"size": tree.size, "checkpoints": [e.name for e in ours[:MAX_EXAMPLES]]},
        )
    if foreign := sorted(set(heads) - set(ours)):
        yield Observation(
            "checkpoint_foreign",
            "critical",
            f"{len(foreign):,} checkpoint(s) fit neither the log nor any of the signing keys.",
            "Unless another installation uses the same place, treat it as an incident.",
            amount=len(foreign),
            evidence={"checkpoints": [each.name for each in foreign[:MAX_EXAMPLES]]},
        )


def _is_signed(note: str, head: Head, keys: list[Ed25519PublicKey]) -> bool:
    try:
        signed = open_checkpoint(note, keys)
    except ProofError:
        return False
    return head == (signed.size, signed.root)
