"""Shows a responder where a memory came from. Kill switches do not hide it; an erasure does."""

from typing import Any

from sqlalchemy import Row, select

from control.erasures.models import fences
from control.errors import not_found
from control.ledger import content
from control.ledger.models import lineage, memories, revisions
from control.memories.schemas import Revision, Source
from control.paging import Cursor, Page, page_of
from control.transaction import Tx


def history(tx: Tx, memory_id: str, cursor: Cursor) -> Page[Revision]:
    key_id = tx.db.scalar(select(memories.c.key_id).filter_by(tenant_id=tx.tenant, id=memory_id))
    if key_id is None or tx.db.execute(select(fences).filter_by(key_id=key_id)).first():
        raise not_found("memory")
    key = tx.keys.by_id(key_id)
    tx.record("memory.inspected", id=memory_id)

    def present(row: Row[Any]) -> Revision:
        body = content.unseal(row, key)
        parents = (
            select(revisions.c.memory_id, revisions.c.number)
            .join(lineage, lineage.c.parent_id == revisions.c.id)
            .where(lineage.c.revision_id == row.id)
        )
        return Revision(
            **row._mapping,
            revision=row.number,
            current=row.live,
            rolled_back=not row.standing,
            source=Source(kind=row.source_kind, id=body.source_id),
            parents=sorted(f"{memory}@{number}" for memory, number in tx.db.execute(parents)),
            text=body.text,
            metadata=body.metadata,
        )

    query = select(revisions).filter_by(memory_id=memory_id)
    return page_of(tx.db, query, revisions.c.number, cursor, present)
