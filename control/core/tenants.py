from datetime import datetime

from control.base.rows import Field, Stored


class TenantRow(Stored, table=True):
    __tablename__ = "tenants"

    id: str = Field(primary_key=True)
    created_at: datetime


tenants = Stored.metadata.tables["tenants"]
