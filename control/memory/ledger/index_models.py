"""What is known of the copies that the vector index has of the sealed vectors."""

from typing import Literal

from sqlalchemy import BigInteger, Column, Index

from control.base.db import SERIAL
from control.base.rows import Field, Stored

Role = Literal["serving", "next", "previous"]
Isolation = Literal["shared", "collection", "database"]


class PinRow(Stored, table=True):
    """A tenant's index of one model's vectors."""

    __tablename__ = "index_pins"

    tenant_id: str = Field(primary_key=True, foreign_key="tenants.id")
    model: str = Field(primary_key=True)
    role: str
    dimensions: int | None  # None until the first vector
    isolation: str
    built: bool  # its collection was made, and emptied of whatever the tenant had there before
    foreign_hits: int  # dropped by the ownership check
    overlap: float | None  # with the serving model's results, when they were last compared


class OutboxEntryRow(Stored, table=True):
    """The index may differ from the ledger on this revision's vector."""

    __tablename__ = "index_outbox"
    __table_args__ = (Index("ix_index_outbox_owner", "tenant_id", "model", "key_id"),)

    id: int = Field(sa_column=Column(SERIAL, primary_key=True))
    tenant_id: str
    model: str
    key_id: int = Field(sa_type=BigInteger)
    memory_id: str
    number: int
    deletion: bool


class DuePurgeRow(Stored, table=True):
    """Vectors were deleted from this collection since it was last purged."""

    __tablename__ = "index_purges"

    name: str = Field(primary_key=True)
    database: str = Field(primary_key=True)  # empty for the configured one


pins = Stored.metadata.tables["index_pins"]
outbox = Stored.metadata.tables["index_outbox"]
due_purges = Stored.metadata.tables["index_purges"]
