from datetime import datetime

from control.base.rows import Field, Stored


class RetentionRow(Stored, table=True):
    __tablename__ = "retentions"

    tenant_id: str = Field(primary_key=True, foreign_key="tenants.id")
    document: str
    applying_since: datetime | None  # None once every stored revision's end follows it
    # These end when the document is next stored. See `pruning`.
    recalls_spared_until: datetime | None
    recalls_passed: datetime | None  # holds covered each older recall that is left,
    recalls_passed_at: datetime | None  # as of this time


retentions = Stored.metadata.tables["retentions"]
