"""Snapshots that the sweep takes, of one bank, of every bank, or of an attached store."""

from datetime import datetime, timedelta
from typing import Self

from pydantic import Field, model_validator
from sqlalchemy import delete, insert, select, update

from control.base.errors import not_found
from control.base.inputs import Input, Name
from control.base.paging import Cursor, Page, page_of
from control.base.rows import fetch_by
from control.core.revisions import banks
from control.core.transaction import Tx
from control.recovery.snapshots import service as snapshots
from control.recovery.snapshots.models import SnapshotScheduleRow, schedules
from control.recovery.snapshots.service import Days


class NewSchedule(Input):
    bank: Name | None = Field(None, description="Without one, every bank of the tenant.")
    every_minutes: int = Field(ge=1, le=527_040)
    keep_days: Days
    store: Name | None = Field(None, description="An attached store, instead of any bank.")

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        if self.bank and self.store:
            raise ValueError("give bank or store, not both")
        return self


class Schedule(NewSchedule, extra="ignore"):
    name: str = Field(description="Its snapshots are given this name.")
    last_run_at: datetime | None = None


def save(tx: Tx, name: str, request: NewSchedule) -> Schedule:
    if request.bank:
        banks.require(tx, request.bank)
    tx.db.execute(delete(schedules).filter_by(tenant_id=tx.tenant, name=name))
    tx.db.execute(insert(schedules).values(tenant_id=tx.tenant, name=name, **dict(request)))
    tx.record("snapshot_schedule.set", name=name, **dict(request))
    return Schedule(name=name, **dict(request))


def drop(tx: Tx, name: str) -> None:
    if not tx.db.execute(delete(schedules).filter_by(tenant_id=tx.tenant, name=name)).rowcount:
        raise not_found("schedule")
    tx.record("snapshot_schedule.deleted", name=name)


def listing(tx: Tx, cursor: Cursor) -> Page[Schedule]:
    query = select(schedules).filter_by(tenant_id=tx.tenant)
    return page_of(tx.db, query, schedules.c.name, cursor, lambda row: Schedule(**row._mapping))


def run_due(tx: Tx) -> None:
    """Under the tenant's lock, so that each run happens once however many processes sweep."""
    for row in due(tx):
        if row.store:
            continue  # it takes too long for a transaction
        if row.bank:
            snapshots.take(tx, row.bank, row.name, row.keep_days)
        else:
            snapshots.take_all(tx, row.name, row.keep_days)
        mark_run(tx, row.name)


def due(tx: Tx) -> list[SnapshotScheduleRow]:
    rows = fetch_by(tx.db, SnapshotScheduleRow, tenant_id=tx.tenant)
    return [r for r in rows if _is_due(r.last_run_at, timedelta(minutes=r.every_minutes), tx.now)]


def mark_run(tx: Tx, name: str) -> None:
    ran = update(schedules).filter_by(tenant_id=tx.tenant, name=name)
    tx.db.execute(ran.values(last_run_at=tx.now))


def _is_due(last: datetime | None, period: timedelta, now: datetime) -> bool:
    """Once in each period of the clock, so that late sweeps do not add up to a drift."""
    seconds = period.total_seconds()
    return last is None or last.timestamp() // seconds < now.timestamp() // seconds
