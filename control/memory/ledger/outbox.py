"""Notes, in the ledger's own transaction, which vectors the index has yet to hear of."""

from typing import Any

from sqlalchemy import ColumnElement, Select, and_, delete, func, insert, literal, select

from control.core.revisions.models import revisions, vectors
from control.core.transaction import Tx
from control.memory.ledger.index_models import PinRow, outbox, pins

_PINNED = vectors.join(revisions).join(
    pins, and_(pins.c.tenant_id == revisions.c.tenant_id, pins.c.model == vectors.c.model)
)


def note(tx: Tx, where: ColumnElement[bool], *, deletion: bool = False) -> None:
    """It goes by the pins and not by the config, so a process without `[index]` misses nothing."""
    columns = (*pins.c["tenant_id", "model"], *revisions.c["key_id", "memory_id", "number"])
    rows = select(*columns, literal(deletion)).select_from(_PINNED)
    rows = rows.where(where, pins.c.tenant_id == tx.tenant)
    tx.db.execute(insert(outbox).from_select([*(each.name for each in columns), "deletion"], rows))


def waiting(pin: PinRow) -> Select[Any]:
    return select(outbox).filter_by(tenant_id=pin.tenant_id, model=pin.model)


def count(tx: Tx, pin: PinRow) -> int:
    return tx.db.execute(select(func.count()).select_from(waiting(pin).subquery())).one()[0]


def forget(tx: Tx, pin: PinRow, ids: list[int] | None = None) -> None:
    """Without `ids`, all of the pin's entries."""
    done = delete(outbox).filter_by(tenant_id=pin.tenant_id, model=pin.model)
    tx.db.execute(done if ids is None else done.where(outbox.c.id.in_(ids)))
