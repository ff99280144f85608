"""One tenant's audit log, on the caller's connection, so that a change and its event commit
together. Old events may be in an archive, and are read from there as any other."""

import json
import secrets
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from heapq import merge
from itertools import islice
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from sqlalchemy import (
    ColumnElement,
    Connection,
    Insert,
    LargeBinary,
    Select,
    Update,
    bindparam,
    cast,
    delete,
    func,
    insert,
    select,
    update,
)

from audit import canonical, merkle
from audit.checkpoint import Checkpoint
from audit.merkle import HASH_SIZE, Frontier, ProofError
from audit.models import events, heads, pieces
from audit.pieces import Leaf, Piece

EVENT_FORMAT = 1

# Gives the events of a tenant's piece, checked against the tree, or raises.
ArchiveReader = Callable[[str, Piece], list[Leaf]]

_HEAD = select(heads).where(heads.c.tenant_id == bindparam("tenant"))
_LOCKED_HEAD = _HEAD.with_for_update()
_ADD = insert(events)
_MOVE_HEAD = update(heads).where(heads.c.tenant_id == bindparam("tenant"))
# An edit by hand can leave text in a SQLite column of bytes.
_LEAVES = select(events.c.seq, *(cast(c, LargeBinary) for c in events.c["entry", "subtrees"]))
_PIECES = select(*pieces.c[Piece._fields])


def create_log(connection: Connection, tenant: str) -> None:
    origin = f"memwarden/audit/{secrets.token_hex(12)}"
    connection.execute(insert(heads).values(tenant_id=tenant, origin=origin, size=0, peaks=b""))


class AuditLog:
    def __init__(
        self, connection: Connection, tenant: str, archive: ArchiveReader, *, lock: bool
    ) -> None:
        """With `lock`, other writers of this tenant wait until the transaction ends."""
        self._connection = connection
        head = self._first(_LOCKED_HEAD if lock else _HEAD, {"tenant": tenant})
        if head is None:
            raise LookupError("no such log")
        self._tenant, self.archive = tenant, archive
        self._last_read: tuple[Piece, list[Leaf]] | None = None
        self.origin: str = head.origin
        self.bars: int = head.bars
        self._saved_bars = self.bars
        self._frontier = Frontier(
            head.size,
            (head.peaks[at : at + HASH_SIZE] for at in range(0, len(head.peaks), HASH_SIZE)),
        )
        self._unsaved: list[dict[str, Any]] = []

    @property
    def size(self) -> int:
        return self._frontier.size

    def append(self, event: Mapping[str, Any]) -> int:
        """Add an event and return its sequence number. `flush` writes it."""
        seq = self.size
        entry = canonical.dumps({**event, "format": EVENT_FORMAT, "seq": seq})
        subtrees = b"".join(self._frontier.append(merkle.leaf_hash(entry)))
        self._unsaved.append(
            {"tenant_id": self._tenant, "seq": seq, "entry": entry, "subtrees": subtrees}
        )
        return seq

    def flush(self) -> None:
        if self._unsaved:
            self._run(_ADD, *self._unsaved)
        if self._unsaved or self.bars != self._saved_bars:
            head = {"size": self.size, "peaks": b"".join(self._frontier.peaks), "bars": self.bars}
            self._run(_MOVE_HEAD, {"tenant": self._tenant, **head})
            self._unsaved, self._saved_bars = [], self.bars

    def read(self, start: int, limit: int) -> list[dict[str, Any]]:
        return [json.loads(entry) for entry in self.entries(start, limit)]

    def entries(self, start: int, limit: int) -> Iterator[bytes]:
        """Here and in `at`, the archive is read only as the answer is, which can wait until the
        transaction has ended."""
        found = self._leaves(events.c.seq >= start, limit)
        stop = min(start + limit, self.size)
        gone = set(range(start, stop)).difference(each.seq for each in found)
        return (each.entry for each in islice(self._with_archived(found, gone), limit))

    def at(self, positions: Collection[int]) -> Iterator[Leaf]:
        """In order, without any that the log lacks. Give no more than a statement can bind."""
        found = self._leaves(events.c.seq.in_(positions))
        return self._with_archived(found, set(positions).difference(each.seq for each in found))

    def stored(self, start: int, stop: int) -> list[Leaf]:
        """Only what the database holds."""
        return self._leaves(events.c.seq.between(start, stop - 1))

    def piece_at(self, seq: int) -> Piece | None:
        return next(iter(self._pieces(seq, seq)), None)

    def last_piece(self) -> Piece | None:
        query = _PIECES.filter_by(tenant_id=self._tenant).order_by(pieces.c.stop.desc()).limit(1)
        return next((Piece(*row) for row in self._connection.execute(query).all()), None)

    def give_up(self, piece: Piece, kept: Collection[int]) -> None:
        """Delete the next events but those `kept`. The archive must be known to hold them."""
        last = self.last_piece()
        is_next = piece.start == (last.stop if last else 0)
        if not is_next or self.frontier(self._reached(piece.stop)).root() != piece.root:
            raise ProofError("the piece is not the log's next")
        self._connection.execute(insert(pieces).values(tenant_id=self._tenant, **piece._asdict()))
        leaving = events.c.seq.between(piece.start, piece.stop - 1) & events.c.seq.not_in(kept)
        self._connection.execute(delete(events).filter_by(tenant_id=self._tenant).where(leaving))

    def root(self) -> bytes:
        return self._frontier.root()

    def frontier(self, size: int) -> Frontier:
        return merkle.frontier_at(self._subtree, size)

    def checkpoint(self, key: Ed25519PrivateKey, size: int | None = None) -> str:
        """Here and in the proofs, `size` stands for the log as it was at that size."""
        if size is None:
            return Checkpoint(self.origin, self.size, self.root()).sign(key)
        root = merkle.root_at(self._subtree, self._reached(size))
        return Checkpoint(self.origin, size, root).sign(key)

    def prove_inclusion(self, seq: int, size: int | None = None) -> list[bytes]:
        return merkle.prove_inclusion(self._subtree, seq, self._reached(size))

    def prove_consistency(self, old_size: int, size: int | None = None) -> list[bytes]:
        return merkle.prove_consistency(self._subtree, old_size, self._reached(size))

    def _first(self, query: Select[Any], values: dict[str, Any]) -> Any:
        return self._connection.execute(query, values).first()

    def _run(self, change: Insert | Update, *each: dict[str, Any]) -> None:
        self._connection.execute(change, each)

    def _reached(self, size: int | None) -> int:
        if size is not None and not 0 < size <= self.size:
            raise ProofError("the log has never had that size")
        return size or self.size

    def _subtree(self, level: int, last_seq: int) -> bytes:
        self.flush()
        query = select(events.c.subtrees).filter_by(tenant_id=self._tenant, seq=last_seq)
        if (subtrees := self._connection.scalar(query)) is not None:
            return Leaf(last_seq, b"", subtrees).subtree(level)
        if (piece := self.piece_at(last_seq)) is None:
            raise LookupError(f"the log lacks event {last_seq}")
        edge = piece.edge(level, last_seq)
        return edge or self._read_piece(piece)[last_seq - piece.start].subtree(level)

    def _leaves(self, wanted: ColumnElement[bool], limit: int | None = None) -> list[Leaf]:
        self.flush()
        query = _LEAVES.where(events.c.tenant_id == self._tenant, wanted).order_by(events.c.seq)
        return [Leaf(*row) for row in self._connection.execute(query.limit(limit))]

    def _pieces(self, first: int, last: int) -> list[Piece]:
        """Those that hold any event from `first` to `last`."""
        ours = pieces.c.tenant_id == self._tenant
        # Both ends are given by the key, so that the pieces beyond are not walked.
        beyond = select(func.min(pieces.c.stop)).where(ours, pieces.c.stop > last).correlate(None)
        end = func.coalesce(beyond.scalar_subquery(), last)
        query = _PIECES.where(ours, pieces.c.stop > first, pieces.c.stop <= end)
        found = self._connection.execute(query.order_by(pieces.c.stop))
        return [Piece(*row) for row in found if row.start <= last]

    def _with_archived(self, found: list[Leaf], gone: Iterable[int]) -> Iterator[Leaf]:
        wanted = sorted(gone)
        holders = self._pieces(wanted[0], wanted[-1]) if wanted else []
        archived = (
            self._read_piece(piece)[seq - piece.start]
            for piece in holders
            for seq in wanted[bisect_left(wanted, piece.start) : bisect_left(wanted, piece.stop)]
        )
        return merge(found, archived)

    def _read_piece(self, piece: Piece) -> list[Leaf]:
        if self._last_read is None or self._last_read[0] != piece:
            self._last_read = piece, self.archive(self._tenant, piece)
        return self._last_read[1]
