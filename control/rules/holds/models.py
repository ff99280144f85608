from datetime import datetime

from sqlmodel import Field, SQLModel


class Hold(SQLModel, table=True):
    __tablename__ = "holds"

    id: str = Field(primary_key=True)
    tenant_id: str = Field(foreign_key="tenants.id", index=True)
    scope: str
    target: str  # a bank, an incident, or the keyed hash of a subject or a source
    sealed: bytes  # the request. A release takes the subject's name out of it
    created_by: str
    created_at: datetime
    released_at: datetime | None
    ends_at: datetime | None
    value_hash: str | None  # what a subject's spellings share. None if it is older than this column


class HeldMemory(SQLModel, table=True):
    """The evidence that an incident's hold covers."""

    __tablename__ = "held_memories"

    hold_id: str = Field(primary_key=True, foreign_key="holds.id")
    memory_id: str = Field(primary_key=True)


holds = SQLModel.metadata.tables["holds"]
held_memories = SQLModel.metadata.tables["held_memories"]
