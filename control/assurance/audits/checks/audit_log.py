"""Rebuilds the audit tree from its events, and compares it with the checkpoints kept outside."""

import json
from collections.abc import Iterator

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from sqlalchemy import LargeBinary, cast, select

from audit.checkpoint import open_checkpoint
from audit.merkle import Frontier, ProofError, leaf_hash
from audit.models import events
from control.assurance.audits.checkpoints import Head, Shelf, shelf_of
from control.assurance.audits.observations import MAX_EXAMPLES, Audit, Observation, unchecked
from stores.contract import StoreError

EVENTS_PER_READ = 5000  # a long transaction would keep SQLite from scrubbing its log
_RESTORED = b'{"action":"backup.restored",'


def check(audit: Audit) -> Iterator[Observation]:
    shelf, kept = None, set[Head]()
    if place := audit.settings.checkpoints:
        try:
            shelf = shelf_of(place, audit.config.base, audit.tenant)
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
    if shelf:
        yield from _contradictions(shelf, sorted(kept - tree.heads), tree, audit.warden.public_keys)
        if is_whole and head not in kept:
            shelf.add(head, note)


class _Rebuilt:
    def __init__(self, audit: Audit, size: int, wanted: set[int]) -> None:
        self.heads: set[Head] = set()
        self.first_damaged: int | None = None
        self.restored_at: str | None = None
        frontier = Frontier()
        for seq, entry, stored in _events(audit, size):
            position = frontier.size
            subtrees = b"".join(frontier.append(leaf_hash(entry)))
            if self.first_damaged is None and (seq, stored) != (position, subtrees):
                self.first_damaged = position
            if frontier.size in wanted:
                self.heads.add(Head(frontier.size, frontier.root()))
            if self.first_damaged is None and entry.startswith(_RESTORED):
                self.restored_at = json.loads(entry)["time"]
        self.size = frontier.size


def _events(audit: Audit, size: int) -> Iterator[tuple[int, bytes, bytes]]:
    # An edit by hand can leave text in a SQLite column of bytes.
    entry, subtrees = (cast(c, LargeBinary).label(c.name) for c in events.c["entry", "subtrees"])
    query = select(events.c.seq, entry, subtrees)
    query = query.filter_by(tenant_id=audit.tenant).order_by(events.c.seq)
    for start in range(0, size, EVENTS_PER_READ):
        last = min(start + EVENTS_PER_READ, size) - 1
        with audit.read() as tx:
            page = tx.db.execute(query.where(events.c.seq.between(start, last))).all()
        yield from page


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
