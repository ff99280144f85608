"""Proposes a block for a collection of Chroma's, Qdrant's or seekdb's."""

from typing import Any

from stores.addresses import sampled
from stores.contract import StoreError
from stores.guessing import guess_block
from stores.points import ID, PointStore
from stores.rows import Fields, Row
from stores.settings import Proposal, Skipped

UNMAPPED = Fields(id=ID, subject=ID)  # enough to read a collection's rows
_FIRST_ROWS = 20
_OF_MEM0 = (
    "it is mem0's, whose history file keeps the same texts; inspect mem0's configuration, as"
    " JSON, or a folder that holds that file and this store"
)


def is_a_memory(row: Row) -> bool:
    """Whether mem0 wrote it."""
    return {"data", "hash", "created_at"} <= row.values.keys()


def first_rows(store: PointStore) -> list[Row]:
    with store.session():
        return list(sampled(lambda: store._select({}), ID).sample(_FIRST_ROWS))


def guess_collection(store: PointStore, place: dict[str, Any]) -> Proposal:
    name = ".".join(place.values())
    try:
        rows = first_rows(store)
        if any(is_a_memory(row) or "linked_memory_ids" in row.values for row in rows):
            return Skipped(name, _OF_MEM0)
        with store.session():
            return guess_block(place, sampled(lambda: store._select({}), ID), [ID])
    except StoreError as error:
        return Skipped(name, str(error))
