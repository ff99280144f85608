"""Shows a responder where a memory came from. Kill switches do not hide it; an erasure does."""

from sqlalchemy import select

from control.base.errors import not_found
from control.base.paging import Cursor, Page, page_of
from control.core.revisions import content
from control.core.revisions.models import RevisionRow, memories, revisions
from control.core.transaction import Tx
from control.memory.ledger.history import is_over
from control.memory.ledger.references import parents_of
from control.memory.ledger.withholding import withheld
from control.memory.schemas.memories import Revision, Source
from control.rules.fences.models import fences


def history(tx: Tx, memory_id: str, cursor: Cursor) -> Page[Revision]:
    key_id = tx.db.scalar(select(memories.c.key_id).filter_by(tenant_id=tx.tenant, id=memory_id))
    if key_id is None or tx.db.execute(select(fences).filter_by(key_id=key_id)).first():
        raise not_found("memory")
    tx.record("memory.inspected", id=memory_id)

    def present(row: RevisionRow) -> Revision:
        body = None if row.emptied or withheld(tx, [row.id]) else content.unseal(row, tx.keys)
        return Revision(
            **row._asdict(),
            revision=row.number,
            current=row.live and not is_over(row, tx.now),
            rolled_back=not (row.standing or row.forgotten_by),
            source=Source(kind=row.source_kind, id=body.source_id) if body else None,
            parents=sorted(f"{each.memory_id}@{each.number}" for each in parents_of(tx, row.id)),
            text=body.text if body else None,
            metadata=body.metadata if body else {},
            reasons=body.reasons if body else [],
            flags=body.flags if body else [],
        )

    query = select(revisions).filter_by(memory_id=memory_id)
    return page_of(tx.db, query, revisions.c.number, cursor, present)
