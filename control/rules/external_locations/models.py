from datetime import datetime

from control.base.rows import Field, Stored


class OutsidePlaceRow(Stored, table=True):
    __tablename__ = "outside_places"

    tenant_id: str = Field(primary_key=True, foreign_key="tenants.id")
    name: str = Field(primary_key=True)
    kind: str
    expires_at: datetime | None
    retention_days: int | None
    instructions: str | None


outside_places = Stored.metadata.tables["outside_places"]
