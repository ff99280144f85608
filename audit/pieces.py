"""A run of events that has left the database: the file that holds it, and the hashes that stay.

The file is a gzipped export that need not start at the first event. Its heading also has the roots
of the full subtrees before it, so each file verifies by itself.
"""

import gzip
import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from datetime import datetime
from io import BytesIO
from typing import IO, NamedTuple

from audit import export
from audit.checkpoint import open_checkpoint
from audit.keys import Trusted
from audit.merkle import HASH_SIZE, Frontier, ProofError, leaf_hash

FORMAT = "memwarden-audit-piece/1"
SUFFIX = ".jsonl.gz"
MAX_BYTES = 80 << 20  # a piece has a few MiB, and then perhaps the longest event


class Leaf(NamedTuple):
    seq: int
    entry: bytes
    subtrees: bytes  # the hashes of the full subtrees that end here, from the leaf upwards

    def subtree(self, level: int) -> bytes:
        return self.subtrees[level * HASH_SIZE : (level + 1) * HASH_SIZE]

    def is_before(self, time: datetime) -> bool:
        return datetime.fromisoformat(json.loads(self.entry)["time"]) < time


class Piece(NamedTuple):
    start: int
    stop: int  # the first event after it
    root: bytes  # of the log up to there
    edges: bytes  # all that a proof about an event outside the piece needs of it

    @property
    def name(self) -> str:
        """With the root, since a restore gives old numbers to new events."""
        return f"{self.start:012}-{self.stop:012}-{self.root.hex()}{SUFFIX}"

    def edge(self, level: int, last_seq: int) -> bytes | None:
        for at, each in enumerate(_edges(self.start, self.stop)):
            if each == (level, last_seq):
                return self.edges[at * HASH_SIZE : (at + 1) * HASH_SIZE]
        return None


def _edges(start: int, stop: int) -> Iterator[tuple[int, int]]:
    """The level and last leaf of each subtree that ends here, and whose parent reaches outside."""
    for level in range(stop.bit_length()):
        ending, width = range(start >> level, stop >> level), 1 << level
        for index in sorted({*ending[:2], *ending[-1:]}):
            parent = (index - index % 2) * width
            if parent < start or parent + 2 * width > stop:
                yield level, (index + 1) * width - 1


def grow(before: Frontier, entries: Iterable[bytes]) -> tuple[Piece, list[Leaf]]:
    """The piece that these events make, when they follow that tree."""
    tree, start = Frontier(before.size, before.peaks), before.size
    leaves = [Leaf(tree.size, each, b"".join(tree.append(leaf_hash(each)))) for each in entries]
    edges = (leaves[last - start].subtree(level) for level, last in _edges(start, tree.size))
    return Piece(start, tree.size, tree.root(), b"".join(edges)), leaves


def pack(checkpoint: str, before: Frontier, entries: Iterable[bytes]) -> bytes:
    peaks = [b64encode(each).decode() for each in before.peaks]
    lines = export.lines(checkpoint, entries, format=FORMAT, start=before.size, peaks=peaks)
    return gzip.compress(b"".join(lines), compresslevel=6, mtime=0)


def unpack(wanted: Piece, content: bytes) -> list[Leaf]:
    """Raises unless the file holds exactly that piece's events."""
    _, piece, leaves = _read(BytesIO(content))
    if piece != wanted:
        raise ProofError("its events are not those of the log")
    return leaves


def verify(file: IO[bytes], trusted: Trusted) -> export.Verified:
    """With no database: raises unless these events end the log that the heading signs."""
    note, piece, leaves = _read(file)
    head = open_checkpoint(note, trusted)
    if not leaves or (head.size, head.root) != (piece.stop, piece.root):
        raise ProofError("the events do not match their checkpoint")
    return export.Verified(head, json.loads(leaves[-1].entry), piece.start)


def _read(file: IO[bytes]) -> tuple[str, Piece, list[Leaf]]:
    try:
        with gzip.open(file) as unpacked:
            heading, entries = export.read_as(FORMAT, BytesIO(unpacked.read(MAX_BYTES)))
            is_longer = unpacked.read(1)
        start, peaks = heading["start"], [b64decode(each) for each in heading["peaks"]]
        fits = start >= 0 and list(map(len, peaks)) == [HASH_SIZE] * start.bit_count()
    except (AttributeError, EOFError, KeyError, OSError, TypeError, ValueError, zlib.error):
        raise ProofError("it is cut off, or is no piece of an archive") from None
    if is_longer or not fits:
        raise ProofError("it is no piece of an archive")
    return heading["checkpoint"], *grow(Frontier(start, peaks), entries)
