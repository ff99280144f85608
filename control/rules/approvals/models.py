"""A tenant's settings for requests, as JSON."""

from control.base.rows import JOURNALLED, Field, Stored


class RequestSettingsRow(Stored, table=True):
    __tablename__ = "request_settings"
    __table_args__ = JOURNALLED

    tenant_id: str = Field(primary_key=True, foreign_key="tenants.id")
    document: str


request_settings = Stored.metadata.tables["request_settings"]
