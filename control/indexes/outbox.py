"""Notes, in the ledger's own transaction, which vectors the index has yet to hear of."""

from sqlalchemy import ColumnElement, and_, insert, literal, select

from control.indexes.models import outbox, pins, vectors
from control.ledger.models import revisions
from control.transaction import Tx

_PINNED = vectors.join(revisions).join(
    pins, and_(pins.c.tenant_id == revisions.c.tenant_id, pins.c.model == vectors.c.model)
)


def note(tx: Tx, where: ColumnElement[bool], *, deletion: bool = False) -> None:
    """It goes by the pins and not by the config, so a process without `[index]` misses nothing."""
    columns = (*pins.c["tenant_id", "model"], *revisions.c["key_id", "memory_id", "number"])
    rows = select(*columns, literal(deletion)).select_from(_PINNED)
    rows = rows.where(where, pins.c.tenant_id == tx.tenant)
    tx.db.execute(insert(outbox).from_select([*(each.name for each in columns), "deletion"], rows))
