from datetime import datetime

from sqlmodel import Field, SQLModel


class OutsidePlace(SQLModel, table=True):
    __tablename__ = "outside_places"

    tenant_id: str = Field(primary_key=True, foreign_key="tenants.id")
    name: str = Field(primary_key=True)
    kind: str
    expires_at: datetime | None
    retention_days: int | None
    instructions: str | None


outside_places = SQLModel.metadata.tables["outside_places"]
