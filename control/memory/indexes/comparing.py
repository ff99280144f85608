"""Compares a query with the ledger's vectors. A shelf's are kept opened in the cache, in blocks."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
from sqlalchemy import bindparam

from control.base.cache import MAX_BYTES
from control.base.db import in_batches
from control.base.prepared import Prepared, one_of
from control.core.embedding.embedders import ModelUnavailable, Vectors
from control.core.revisions import content
from control.core.revisions.models import vectors
from control.core.transaction import Tx
from control.memory.indexes import sealed
from control.memory.ledger.shelves import Shelf
from control.memory.words.packing import Integers

BLOCK = 1024  # so that a write has only so many copied

_VECTORS = Prepared(
    sealed.ROWS.where(one_of(vectors.c.revision_id, "ids"), vectors.c.model == bindparam("model")),
    sealed.SealedVector,
)


class Block(NamedTuple):
    ids: Integers  # ascending
    rows: Vectors


def of_ids(tx: Tx, model: str, revision_ids: Collection[int]) -> Iterator[Block]:
    for ids in in_batches(sorted(revision_ids), BLOCK):
        if found := _opened(tx, model, ids):
            yield _block(found)


def of_shelves(tx: Tx, model: str, shelves: list[Shelf]) -> Iterator[Block]:
    for shelf in shelves:
        yield from _of_shelf(tx, model, shelf)


def _of_shelf(tx: Tx, model: str, shelf: Shelf) -> Iterator[Block]:
    """A revision gets its vector after it is written, so one that lacks it is asked for again."""
    for start in range(0, shelf.ids.size, BLOCK):
        ids, key = shelf.ids[start : start + BLOCK], ("vectors", shelf.place, model, start)
        block: Block | None = tx.cache.get(key)
        if block is None or not np.array_equal(block.ids, ids):
            block = _mended(tx, model, block, ids)
            if block is None:
                continue
            # The rest of a huge shelf would only push out its own start, and everyone else's.
            if start * block.rows[0].nbytes < MAX_BYTES // 2:
                tx.cache.put(key, block, block.ids.nbytes + block.rows.nbytes)
        yield block


def _mended(tx: Tx, model: str, old: Block | None, ids: Integers) -> Block | None:
    had = dict(zip(old.ids.tolist(), old.rows, strict=True)) if old else {}
    kept = {each: had[each] for each in ids.tolist() if each in had}
    new = _opened(tx, model, [each for each in ids.tolist() if each not in kept])
    if not new and len(kept) == len(had):
        return old
    return _block(kept | new) if kept or new else None


def _opened(tx: Tx, model: str, ids: list[int]) -> dict[int, Vectors]:
    keyed = content.with_keys(_VECTORS.all(tx.db, {"ids": ids, "model": model}), tx.keys)
    return {row.revision_id: sealed.unseal(tx, key, row) for row, key in keyed}


def _block(found: dict[int, Vectors]) -> Block:
    require_alike({vector.size for vector in found.values()})
    ids = sorted(found)
    return Block(np.array(ids, np.int64), np.array([found[each] for each in ids]))


def require_alike(dimensions: set[int]) -> None:
    if len(dimensions) > 1:
        raise ModelUnavailable("The embedder's dimensions have changed.")
