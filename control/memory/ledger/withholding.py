"""Whose words not even a responder may read. Kill switches and rollbacks hide nothing from one."""

from collections.abc import Collection

from sqlalchemy import select

from control.base.db import in_batches
from control.core.revisions.models import revisions
from control.core.transaction import Tx
from control.memory.ledger.descent import with_ancestors, with_descendants
from control.rules import subject_status
from control.rules.purposes.service import declared


def withheld(tx: Tx, revision_ids: Collection[int]) -> set[int]:
    """Those about someone who is being erased, is restricted or does not consent, and those that
    derive from such."""
    if not revision_ids:
        return set()
    row = revisions.c
    by_consent = [name for name, purpose in declared(tx).items() if purpose.basis == "consent"]
    query = select(row.id).where(subject_status.bars(revisions, row.purpose.in_(by_consent)))
    batches = (query.where(row.id.in_(ids)) for ids in in_batches(with_ancestors(tx, revision_ids)))
    theirs = [each for batch in batches for each in tx.db.scalars(batch, {"now": tx.now})]
    return with_descendants(tx, theirs).intersection(revision_ids)
