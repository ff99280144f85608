"""Merkle trees and their proofs, as in RFC 9162 section 2.1. No I/O."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from functools import reduce

HASH_SIZE = 32
EMPTY_ROOT = hashlib.sha256().digest()

# Gives the hash of the full subtree of 2**level leaves that ends with the leaf at an index.
SubtreeReader = Callable[[int, int], bytes]


class ProofError(Exception):
    """A proof or a checkpoint does not hold."""


def leaf_hash(entry: bytes) -> bytes:
    return hashlib.sha256(b"\x00" + entry).digest()


def _node_hash(left: bytes, right: bytes) -> bytes:
    return hashlib.sha256(b"\x01" + left + right).digest()


class Frontier:
    """The roots of a tree's full subtrees, largest first: all it takes to append a leaf."""

    def __init__(self, size: int = 0, peaks: Iterable[bytes] = ()) -> None:
        self.size = size
        self.peaks = list(peaks)

    def append(self, leaf: bytes) -> list[bytes]:
        """Add a leaf's hash. Returns the hashes of the subtrees that it completes, by level."""
        completed = [leaf]
        self.size += 1
        while self.size % (1 << len(completed)) == 0:
            completed.append(_node_hash(self.peaks.pop(), completed[-1]))
        self.peaks.append(completed[-1])
        return completed

    def root(self) -> bytes:
        if not self.peaks:
            return EMPTY_ROOT
        return reduce(lambda right, left: _node_hash(left, right), reversed(self.peaks))


def _split(start: int, end: int) -> int:
    """Where the left child of the tree over these leaves ends."""
    return start + (1 << ((end - start - 1).bit_length() - 1))


def _range_hash(read: SubtreeReader, start: int, end: int) -> bytes:
    count = end - start
    if count.bit_count() == 1:
        return read(count.bit_length() - 1, end - 1)
    middle = _split(start, end)
    return _node_hash(_range_hash(read, start, middle), _range_hash(read, middle, end))


def root_at(read: SubtreeReader, size: int) -> bytes:
    return _range_hash(read, 0, size)


def frontier_at(read: SubtreeReader, size: int) -> Frontier:
    levels = (level for level in reversed(range(size.bit_length())) if size >> level & 1)
    return Frontier(size, (read(level, (size >> level << level) - 1) for level in levels))


def _descend(leaf: int, size: int) -> Iterable[tuple[range, range]]:
    """Walk from the root to a leaf, giving each subtree entered and its sibling."""
    start, end = 0, size
    while end - start > 1:
        middle = _split(start, end)
        left, right = range(start, middle), range(middle, end)
        entered, sibling = (left, right) if leaf < middle else (right, left)
        yield entered, sibling
        start, end = entered.start, entered.stop


def _inclusion_path(index: int, size: int) -> list[range]:
    if not 0 <= index < size:
        raise ProofError("the event is outside the tree")
    return [sibling for _, sibling in _descend(index, size)][::-1]


def _consistency_path(old_size: int, size: int) -> tuple[range, list[range]]:
    """The largest subtree that ends the old tree, and its siblings on the way to the new root."""
    if not 0 < old_size <= size:
        raise ProofError("the older tree must have between one event and as many as the newer")
    anchor, siblings = range(size), []
    for entered, sibling in _descend(old_size - 1, size):
        if anchor.stop == old_size:
            break
        anchor = entered
        siblings.append(sibling)
    return anchor, siblings[::-1]


def prove_inclusion(read: SubtreeReader, index: int, size: int) -> list[bytes]:
    return [_range_hash(read, part.start, part.stop) for part in _inclusion_path(index, size)]


def prove_consistency(read: SubtreeReader, old_size: int, size: int) -> list[bytes]:
    anchor, siblings = _consistency_path(old_size, size)
    # An anchor that starts the tree is the old root, which the verifier already has.
    parts = [anchor, *siblings] if anchor.start else siblings
    return [_range_hash(read, part.start, part.stop) for part in parts]


def _check_shape(proof: Sequence[bytes], length: int) -> None:
    if len(proof) != length or any(len(step) != HASH_SIZE for step in proof):
        raise ProofError("the proof has the wrong length")


def verify_inclusion(
    leaf: bytes, index: int, size: int, proof: Sequence[bytes], root: bytes
) -> None:
    path = _inclusion_path(index, size)
    _check_shape([leaf, *proof], len(path) + 1)
    computed = leaf
    for sibling, step in zip(path, proof, strict=True):
        on_left = sibling.start < index
        computed = _node_hash(step, computed) if on_left else _node_hash(computed, step)
    if computed != root:
        raise ProofError("the event is not in the tree")


def verify_consistency(
    old_size: int, size: int, proof: Sequence[bytes], old_root: bytes, root: bytes
) -> None:
    anchor, siblings = _consistency_path(old_size, size)
    _check_shape(proof, len(siblings) + bool(anchor.start))
    first, *steps = proof if anchor.start else [old_root, *proof]
    old = new = first
    for sibling, step in zip(siblings, steps, strict=True):
        if sibling.start < old_size:
            old, new = _node_hash(step, old), _node_hash(step, new)
        else:
            new = _node_hash(new, step)
    if (old, new) != (old_root, root):
        raise ProofError("the newer tree does not extend the older one")
