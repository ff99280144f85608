"""Follows lineage, across banks and subjects."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import CTE, select

from control.base.db import in_batches
from control.base.prepared import Prepared, one_of
from control.core.revisions.models import lineage
from control.core.transaction import Tx


def _walk(start: str, end: str) -> Prepared[Any]:
    step = select(lineage.c[end])
    tree = step.where(one_of(lineage.c[start], "ids")).cte(recursive=True)
    tree = tree.union(step.join(tree, lineage.c[start] == tree.c[end]))
    return Prepared(select(tree.c[end]))


def edges_above() -> CTE:
    """Each edge on the way from the revisions `ids` to their first ancestors, once."""
    edges = select(lineage).where(one_of(lineage.c.revision_id, "ids"))
    tree = edges.cte("ancestry", recursive=True)
    return tree.union(select(lineage).join(tree, lineage.c.revision_id == tree.c.parent_id))


_DESCENDANTS = _walk("parent_id", "revision_id")
_ANCESTORS = _walk("revision_id", "parent_id")


def with_descendants(tx: Tx, revision_ids: Iterable[int]) -> set[int]:
    return _reach(tx, _DESCENDANTS, revision_ids)


def with_ancestors(tx: Tx, revision_ids: Iterable[int]) -> set[int]:
    return _reach(tx, _ANCESTORS, revision_ids)


def _reach(tx: Tx, walk: Prepared[Any], revision_ids: Iterable[int]) -> set[int]:
    reached = set(revision_ids)
    for ids in in_batches(list(reached)):
        reached.update(walk.scalars(tx.db, {"ids": ids}))
    return reached
