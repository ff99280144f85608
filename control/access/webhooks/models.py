from datetime import datetime

from control.base.rows import Field, Stored


class DeliveryRow(Stored, table=True):
    """An alert that has yet to reach the webhook."""

    __tablename__ = "webhook_deliveries"

    id: str = Field(primary_key=True)
    tenant_id: str = Field(foreign_key="tenants.id")
    body: str
    created_at: datetime
    attempts: int
    due_at: datetime = Field(index=True)
    failure: str | None


deliveries = Stored.metadata.tables["webhook_deliveries"]
