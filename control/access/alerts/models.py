from datetime import datetime

from sqlalchemy import Index

from control.base.rows import Field, Stored


class AlertRow(Stored, table=True):
    __tablename__ = "alerts"
    __table_args__ = (Index("ix_alerts_cause", "tenant_id", "kind", "cause", "raised_at"),)

    id: str = Field(primary_key=True)
    tenant_id: str = Field(foreign_key="tenants.id")
    kind: str
    cause: str  # an identity's id, or the keyed hash of a source
    actor: str
    memory_id: str | None
    revision: int | None
    threshold: int
    window_seconds: int
    raised_at: datetime
    acknowledged_by: str | None
    acknowledged_at: datetime | None


alerts = Stored.metadata.tables["alerts"]
