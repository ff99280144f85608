from datetime import datetime

from sqlalchemy import Index

from control.base.rows import Field, Stored

EVERYTHING = "*"  # in place of a hash, while a link cannot say what the hold covers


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


class HeldIdRow(Stored, table=True):
    """An id that a link has led a hold to. A restore brings it back before the hold itself."""

    __tablename__ = "held_ids"
    __table_args__ = (
        Index("ix_held_ids_hash", "tenant_id", "id_hash"),
        {"info": {"journalled": True}},
    )

    hold_id: str = Field(primary_key=True)
    id_hash: str = Field(primary_key=True)  # see `service.linked_hash`
    tenant_id: str = Field(foreign_key="tenants.id")


held_ids = Stored.metadata.tables["held_ids"]
holds = Stored.metadata.tables["holds"]
held_memories = Stored.metadata.tables["held_memories"]
