from datetime import datetime

from control.base.rows import Field, Stored


class HoldRow(Stored, table=True):
    __tablename__ = "holds"

    id: str = Field(primary_key=True)
    tenant_id: str = Field(foreign_key="tenants.id", index=True)
    scope: str
    target: str  # a bank, an incident, or the keyed hash of a subject or a source
    sealed: bytes  # a source's id until the release. The other texts are in `operator_texts`
    created_by: str
    created_at: datetime
    released_at: datetime | None
    ends_at: datetime | None
    value_hash: str | None  # what a subject's spellings share. None if it is older than this column


class HeldMemoryRow(Stored, table=True):
    """The evidence that an incident's hold covers."""

    __tablename__ = "held_memories"

    hold_id: str = Field(primary_key=True, foreign_key="holds.id")
    memory_id: str = Field(primary_key=True)


holds = Stored.metadata.tables["holds"]
held_memories = Stored.metadata.tables["held_memories"]
