from datetime import datetime

from control.base.rows import JOURNALLED, Field, Stored


class PolicyVersionRow(Stored, table=True):
    """Rows are only added. The highest version is in force."""

    __tablename__ = "policy_versions"
    __table_args__ = JOURNALLED

    tenant_id: str = Field(primary_key=True, foreign_key="tenants.id")
    version: int = Field(primary_key=True)
    sealed: bytes  # an allow-list may hold addresses
    created_by: str
    created_at: datetime


policy_versions = Stored.metadata.tables["policy_versions"]
