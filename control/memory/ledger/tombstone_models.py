from datetime import datetime

from sqlalchemy import BigInteger, Index

from control.base.rows import Field, Stored

NO_PARENT = -1


class DepartedRow(Stored, table=True):
    """A deleted revision that may have been served, or an ancestor of one, with one of its parents.
    It says no more than the audit log does, and names no subject."""

    __tablename__ = "departed"
    __table_args__ = (
        Index("ix_departed_parent", "tenant_id", "parent_position"),
        Index("ix_departed_source", "tenant_id", "source_hash"),
        Index("ix_departed_trace", "tenant_id", "trace_hash"),
    )

    tenant_id: str = Field(primary_key=True)
    position: int = Field(sa_type=BigInteger, primary_key=True)
    parent_position: int = Field(sa_type=BigInteger, primary_key=True)
    memory_id: str
    number: int
    bank: str
    writer: str
    source_hash: str
    trace_hash: str | None
    created_at: datetime


departed = Stored.metadata.tables["departed"]
