from datetime import datetime

from pydantic import BaseModel
from sqlalchemy import insert, select

from control.errors import not_found
from control.ids import new_id
from control.inputs import Input, Label
from control.ledger import banks
from control.paging import Cursor, Page, page_of
from control.snapshots.models import snapshots
from control.transaction import Tx

UNDO_PREFIX = "before "  # then a rollback's id


class NewSnapshot(Input):
    name: Label | None = None


class Snapshot(BaseModel):
    id: str
    bank: str
    name: str | None
    created_at: datetime


def take(tx: Tx, bank: str, name: str | None) -> Snapshot:
    banks.require(tx, bank)
    snapshot = Snapshot(id=new_id("snap"), bank=bank, name=name, created_at=tx.now)
    position = tx.record("snapshot.taken", id=snapshot.id, bank=bank)
    row = {**snapshot.model_dump(), "tenant_id": tx.tenant, "position": position}
    tx.db.execute(insert(snapshots), row)
    return snapshot


def position_of(tx: Tx, bank: str, snapshot_id: str) -> int:
    query = select(snapshots.c.position).filter_by(tenant_id=tx.tenant, bank=bank, id=snapshot_id)
    position: int | None = tx.db.scalar(query)
    if position is None:
        raise not_found("snapshot of that bank")
    return position


def listing(tx: Tx, bank: str, cursor: Cursor) -> Page[Snapshot]:
    banks.require(tx, bank)
    query = select(snapshots).filter_by(tenant_id=tx.tenant, bank=bank)
    return page_of(tx.db, query, snapshots.c.id, cursor, lambda row: Snapshot(**row._mapping))
