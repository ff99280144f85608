"""Follows lineage forwards, across banks and subjects."""

from collections.abc import Iterable

from sqlalchemy import select

from control.db import in_batches
from control.ledger.models import lineage
from control.transaction import Tx


def with_descendants(tx: Tx, revision_ids: Iterable[int]) -> set[int]:
    reached = set(revision_ids)
    for ids in in_batches(list(reached)):
        children = select(lineage.c.revision_id).where(lineage.c.parent_id.in_(ids))
        tree = children.cte(recursive=True)
        tree = tree.union(
            select(lineage.c.revision_id).join(tree, lineage.c.parent_id == tree.c.revision_id)
        )
        reached.update(tx.db.scalars(select(tree.c.revision_id)))
    return reached
