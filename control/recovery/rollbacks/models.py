from datetime import datetime

from sqlalchemy import BigInteger

from control.base.rows import Field, Stored


class AppliedRollbackRow(Stored, table=True):
    """Its changes are those between its two positions, in the banks that it lists."""

    __tablename__ = "rollbacks"

    id: str = Field(primary_key=True)
    tenant_id: str = Field(foreign_key="tenants.id", index=True)
    incident_id: str | None = Field(index=True)
    banks: str  # a JSON list
    first_position: int = Field(sa_type=BigInteger)
    last_position: int = Field(sa_type=BigInteger)
    created_at: datetime
    undone_by: str | None


rollbacks = Stored.metadata.tables["rollbacks"]
