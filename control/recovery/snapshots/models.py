from datetime import datetime

from control.base.rows import Field, Stored


class SnapshotScheduleRow(Stored, table=True):
    __tablename__ = "snapshot_schedules"

    tenant_id: str = Field(primary_key=True, foreign_key="tenants.id")
    name: str = Field(primary_key=True)
    bank: str | None
    store: str | None
    every_minutes: int
    keep_days: int
    last_run_at: datetime | None


schedules = Stored.metadata.tables["snapshot_schedules"]
