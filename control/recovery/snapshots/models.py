from datetime import datetime

from sqlmodel import Field, SQLModel


class SnapshotSchedule(SQLModel, table=True):
    __tablename__ = "snapshot_schedules"

    tenant_id: str = Field(primary_key=True, foreign_key="tenants.id")
    name: str = Field(primary_key=True)
    bank: str | None
    store: str | None
    every_minutes: int
    keep_days: int
    last_run_at: datetime | None


schedules = SQLModel.metadata.tables["snapshot_schedules"]
