from datetime import datetime

from control.base.rows import Field, Stored


class AttachmentRow(Stored, table=True):
    __tablename__ = "attachments"

    tenant_id: str = Field(primary_key=True, foreign_key="tenants.id")
    name: str = Field(primary_key=True)
    kind: str
    journaled: bool  # false if it was only inferred from the past, until the next start
    detached_at: datetime | None
    detached_by: str | None


attachments = Stored.metadata.tables["attachments"]
