from datetime import datetime

from control.base.rows import Field, Stored


class AppliedRollbackRow(Stored, table=True):
    """Its changes are those within its spans, in the banks that it lists."""

    __tablename__ = "rollbacks"

    id: str = Field(primary_key=True)
    tenant_id: str = Field(foreign_key="tenants.id", index=True)
    incident_id: str | None = Field(index=True)
    banks: str  # a JSON list
    spans: str  # a JSON list, with the first and last position of each of its transactions
    finished: bool
    created_at: datetime
    undone_by: str | None


rollbacks = Stored.metadata.tables["rollbacks"]
