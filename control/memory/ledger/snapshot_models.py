"""Snapshots of banks, which keep superseded revisions from disposal."""

from datetime import datetime

from sqlalchemy import BigInteger, Index

from control.base.rows import Field, Stored


class SnapshotRow(Stored, table=True):
    """A position in the ledger. It holds no content."""

    __tablename__ = "snapshots"
    __table_args__ = (Index("ix_snapshots_bank", "tenant_id", "bank", "id"),)

    id: str = Field(primary_key=True)
    tenant_id: str = Field(foreign_key="tenants.id")
    bank: str
    name: str | None
    position: int = Field(sa_type=BigInteger)
    created_at: datetime
    expires_at: datetime | None = Field(index=True)
    for_undo: bool  # a rollback took it


snapshots = Stored.metadata.tables["snapshots"]
