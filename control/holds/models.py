from datetime import datetime

from sqlmodel import Field, SQLModel


class Hold(SQLModel, table=True):
    __tablename__ = "holds"

    id: str = Field(primary_key=True)
    tenant_id: str = Field(foreign_key="tenants.id", index=True)
    scope: str
    target: str  # a bank, or the keyed hash of a subject or a source
    sealed: bytes  # the request. A release takes the subject's name out of it
    created_by: str
    created_at: datetime
    released_at: datetime | None


holds = SQLModel.metadata.tables["holds"]
