"""Finds what is left to summarise."""

from datetime import timedelta
from itertools import islice

from pydantic import Field
from sqlalchemy import select

from control.base.db import in_batches
from control.base.inputs import Tag
from control.core.revisions.models import lineage, revisions
from control.memory.ledger.view import View
from control.memory.recall.ranking import Ranking
from control.memory.schemas.recall import Selection

SUMMARY = "summary"


class Candidates(Selection):
    limit: int = Field(100, ge=1, le=1000)
    older_than_days: float = Field(0, ge=0, le=36500)
    category: Tag | None = None


def uncovered(view: View, wanted: Candidates) -> Ranking:
    tx, own, summaries = view.tx, [], []
    newest = tx.now - timedelta(wanted.older_than_days)
    query = select(*revisions.c["id", "memory_id", "edition", "personal", "memory_type"])
    query = query.add_columns(*revisions.c["category", "created_at"]).order_by(revisions.c.id)
    for ids in in_batches(sorted(view.revisions)):
        for row in tx.db.execute(query.where(revisions.c.id.in_(ids))):
            if row.memory_type == SUMMARY:
                summaries.append(row.id)
            elif (
                row.personal == (wanted.subject is not None)
                and wanted.category in (None, row.category)
                and row.created_at <= newest
            ):
                own.append(row)
    cited = select(*revisions.c["memory_id", "edition"]).where(
        revisions.c.id == lineage.c.parent_id
    )
    covered = {
        (memory_id, edition)
        for ids in in_batches(summaries)
        for memory_id, edition in tx.db.execute(cited.where(lineage.c.revision_id.in_(ids)))
    }
    oldest = (row.id for row in own if (row.memory_id, row.edition) not in covered)
    return Ranking(best=dict.fromkeys(islice(oldest, wanted.limit), 1.0))
