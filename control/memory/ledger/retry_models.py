from datetime import datetime

from sqlalchemy import Index, and_, select

from control.base.rows import Field, Stored
from control.core.revisions.models import revisions


class RetryRow(Stored, table=True):
    """What one item of a request with an idempotency key did."""

    __tablename__ = "retries"
    __table_args__ = (Index("ix_retries_age", "tenant_id", "created_at"),)

    tenant_id: str = Field(primary_key=True, foreign_key="tenants.id")
    key_hash: bytes = Field(primary_key=True)
    item: int = Field(primary_key=True)
    digest: bytes  # of the request, under the key of the memory's subject. `disposal` may empty it
    memory_id: str = Field(index=True)
    number: int
    status: int
    created_at: datetime


retries = Stored.metadata.tables["retries"]
WRITTEN = and_(*(revisions.c[name] == retries.c[name] for name in ("memory_id", "number")))
OF_JOINT_REVISIONS = (
    select(retries.c.key_hash)
    .join_from(retries, revisions, WRITTEN)
    .where(revisions.c.joint_key_id.is_not(None))
)
