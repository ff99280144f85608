from datetime import datetime

from control.base.rows import Field, Stored


class RetentionRow(Stored, table=True):
    __tablename__ = "retentions"

    tenant_id: str = Field(primary_key=True, foreign_key="tenants.id")
    document: str
    applying_since: datetime | None  # None once every stored revision's end follows it


class PruningRow(Stored, table=True):
    """Of a tenant's recall log."""

    __tablename__ = "prunings"

    tenant_id: str = Field(primary_key=True)
    spared_until: datetime | None  # after an upgrade
    passed: datetime | None  # holds covered each older recall that is left,
    passed_at: datetime | None  # as of this time


retentions = Stored.metadata.tables["retentions"]
prunings = Stored.metadata.tables["prunings"]
