from datetime import datetime

from sqlmodel import Field, SQLModel


class Attachment(SQLModel, table=True):
    __tablename__ = "attachments"

    tenant_id: str = Field(primary_key=True, foreign_key="tenants.id")
    name: str = Field(primary_key=True)
    kind: str
    journaled: bool  # false if it was only inferred from the past, until the next start
    detached_at: datetime | None
    detached_by: str | None


attachments = SQLModel.metadata.tables["attachments"]
