from datetime import datetime

from sqlalchemy import Index

from control.base.rows import Field, Stored


class RetryRow(Stored, table=True):
    """What one item of a request with an idempotency key did."""

    __tablename__ = "retries"
    __table_args__ = (Index("ix_retries_age", "tenant_id", "created_at"),)

    tenant_id: str = Field(primary_key=True, foreign_key="tenants.id")
    key_hash: bytes = Field(primary_key=True)
    item: int = Field(primary_key=True)
    digest: bytes  # of the request, under the key of the memory's subject
    memory_id: str
    number: int
    status: int
    created_at: datetime


retries = Stored.metadata.tables["retries"]
