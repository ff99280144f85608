"""A tenant's settings for requests, as JSON."""

from control.base.rows import Field, Stored


class RequestSettingsRow(Stored, table=True):
    __tablename__ = "request_settings"

    tenant_id: str = Field(primary_key=True, foreign_key="tenants.id")
    document: str


request_settings = Stored.metadata.tables["request_settings"]
