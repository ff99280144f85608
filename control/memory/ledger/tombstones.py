"""Poison that an agent read may have swayed its next write. That trail must not end because the
poison, or a link on the way, was erased or swept."""

from collections.abc import Collection

from sqlalchemy import exists, func, insert, or_, select

from control.base.db import in_batches
from control.core.revisions.models import lineage, revisions
from control.core.transaction import Tx
from control.memory.ledger.descent import with_ancestors
from control.memory.ledger.recall_models import recall_gaps, servings
from control.memory.ledger.tombstone_models import NO_PARENT, departed

_parent = revisions.alias("parent")
_MATTERS = or_(
    exists().where(
        servings.c.tenant_id == revisions.c.tenant_id,
        servings.c.revision_position == revisions.c.position,
    ),
    exists().where(
        departed.c.tenant_id == revisions.c.tenant_id,
        departed.c.parent_position == revisions.c.position,
    ),
    exists().where(  # it may have been served in a recall that the retention has deleted
        recall_gaps.c.tenant_id == revisions.c.tenant_id,
        recall_gaps.c.since.is_(None),
        recall_gaps.c.until >= revisions.c.created_at,
    ),
)
_COPIED = [column.name for column in departed.c if column.name != "parent_position"]
_WITH_PARENTS = (
    select(*revisions.c[*_COPIED], func.coalesce(_parent.c.position, NO_PARENT))
    .outerjoin(lineage, lineage.c.revision_id == revisions.c.id)
    .outerjoin(_parent, _parent.c.id == lineage.c.parent_id)
)


def note(tx: Tx, revision_ids: Collection[int]) -> None:
    """Before these rows and their lineage are deleted."""
    served = [
        each
        for ids in in_batches(revision_ids)
        for each in tx.db.scalars(select(revisions.c.id).where(revisions.c.id.in_(ids), _MATTERS))
    ]
    for ids in in_batches(with_ancestors(tx, served).intersection(revision_ids)):
        rows = _WITH_PARENTS.where(revisions.c.id.in_(ids))
        tx.db.execute(insert(departed).from_select([*_COPIED, "parent_position"], rows))
