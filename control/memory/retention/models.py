from datetime import datetime

from control.base.rows import Field, Stored


class RetentionRow(Stored, table=True):
    __tablename__ = "retentions"

    tenant_id: str = Field(primary_key=True, foreign_key="tenants.id")
    document: str
    applying_since: datetime | None  # None once every stored revision's end follows it


retentions = Stored.metadata.tables["retentions"]
