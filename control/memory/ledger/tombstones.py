"""Poison that an agent read may have swayed its next write. That trail must not end because the
poison, or a link on the way, was erased or swept."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, FromClause, delete, exists, func, insert, or_, select

from control.base.db import in_batches
from control.core.revisions.models import lineage, revisions
from control.core.transaction import Tx
from control.memory.ledger.descent import with_ancestors
from control.memory.ledger.recall_models import servings
from control.memory.ledger.tombstone_models import NO_PARENT, departed

_parent, _child = revisions.alias("parent"), departed.alias("child")


def _matters(write: FromClause) -> ColumnElement[bool]:
    tenant, position = write.c["tenant_id", "position"]
    return or_(
        exists().where(servings.c.tenant_id == tenant, servings.c.revision_position == position),
        exists().where(_child.c.tenant_id == tenant, _child.c.parent_position == position),
    )


_MATTERS = _matters(revisions)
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


def drop_unneeded(tx: Tx, positions: Collection[int]) -> None:
    """After servings of these were deleted. An ancestor's row may have stayed only for them."""
    ours = delete(departed).filter_by(tenant_id=tx.tenant)
    unneeded = ours.where(~_matters(departed)).returning(departed.c.parent_position)
    while positions:
        batches = (unneeded.where(departed.c.position.in_(some)) for some in in_batches(positions))
        positions = {each for batch in batches for each in tx.db.scalars(batch)} - {NO_PARENT}
