from datetime import datetime

from control.base.rows import JOURNALLED, Field, Stored


class IncidentRow(Stored, table=True):
    __tablename__ = "incidents"
    __table_args__ = JOURNALLED

    id: str = Field(primary_key=True)
    tenant_id: str = Field(foreign_key="tenants.id", index=True)
    sealed: bytes  # the origin, less what is in `operator_texts`
    switch_id: str | None
    suspects_switch_id: str | None
    hold_id: str
    opened_by: str
    aware_at: datetime
    opened_at: datetime
    closed_at: datetime | None


incidents = Stored.metadata.tables["incidents"]
