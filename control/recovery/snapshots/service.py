from datetime import datetime, timedelta
from typing import Annotated

from pydantic import BaseModel, Field
from sqlalchemy import delete, insert, select

from control.base.errors import not_found
from control.base.ids import new_id
from control.base.inputs import Input, Label
from control.base.paging import Cursor, Page, page_of
from control.core.revisions import banks
from control.core.revisions.models import banks as bank_rows
from control.core.transaction import Tx
from control.memory.ledger.snapshot_models import SnapshotRow, snapshots
from control.recovery.snapshots import names

Days = Annotated[int, Field(ge=1, le=36_500)]


class NewSnapshot(Input):
    name: Label | None = None
    keep_days: Days | None = Field(None, description="Without it, until it is deleted.")


class Snapshot(BaseModel):
    id: str
    bank: str
    name: str | None
    created_at: datetime
    expires_at: datetime | None


def take(
    tx: Tx, bank: str, name: str | None, keep_days: int | None = None, *, for_undo: bool = False
) -> Snapshot:
    banks.require(tx, bank)
    expires_at = tx.now + timedelta(keep_days) if keep_days else None
    snapshot = Snapshot(
        id=new_id("snap"), bank=bank, name=name, created_at=tx.now, expires_at=expires_at
    )
    position = tx.record("snapshot.taken", id=snapshot.id, bank=bank)
    row = {**snapshot.model_dump(), "tenant_id": tx.tenant, "position": position}
    tx.db.execute(insert(snapshots), row | {"for_undo": for_undo})
    return snapshot


def take_all(tx: Tx, name: str | None, keep_days: int | None) -> list[Snapshot]:
    every = select(bank_rows.c.name).filter_by(tenant_id=tx.tenant).order_by(bank_rows.c.name)
    return [take(tx, bank, name, keep_days) for bank in tx.db.scalars(every).all()]


def give_name(tx: Tx, snapshot: Snapshot, typed: str | None) -> Snapshot:
    names.keep(tx, snapshot.id, typed)
    return snapshot.model_copy(update={"name": typed})


def drop(tx: Tx, bank: str, snapshot_id: str) -> None:
    position_of(tx, bank, snapshot_id)
    tx.db.execute(delete(snapshots).filter_by(id=snapshot_id))
    names.end(tx, [snapshot_id])
    tx.record("snapshot.deleted", id=snapshot_id, bank=bank)


def drop_expired(tx: Tx) -> None:
    expired = delete(snapshots).filter_by(tenant_id=tx.tenant)
    expired = expired.where(snapshots.c.expires_at <= tx.now)
    if ids := sorted(tx.db.scalars(expired.returning(snapshots.c.id))):
        names.end(tx, ids)
        tx.record("snapshot.expired", snapshots=ids)


def position_of(tx: Tx, bank: str, snapshot_id: str) -> int:
    query = select(snapshots.c.position).filter_by(tenant_id=tx.tenant, bank=bank, id=snapshot_id)
    position: int | None = tx.db.scalar(query)
    if position is None:
        raise not_found("snapshot of that bank")
    return position


def listing(tx: Tx, bank: str, cursor: Cursor) -> Page[Snapshot]:
    banks.require(tx, bank)
    query = select(snapshots).filter_by(tenant_id=tx.tenant, bank=bank)
    return page_of(tx.db, query, snapshots.c.id, cursor, lambda row: _shown(tx, row))


def _shown(tx: Tx, row: SnapshotRow) -> Snapshot:
    return Snapshot(**row._asdict() | {"name": names.of(tx, row.id, row.name)})
