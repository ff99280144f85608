"""A tenant's settings for requests, as JSON."""

from sqlmodel import Field, SQLModel


class RequestSettings(SQLModel, table=True):
    __tablename__ = "request_settings"

    tenant_id: str = Field(primary_key=True, foreign_key="tenants.id")
    document: str


request_settings = SQLModel.metadata.tables["request_settings"]
