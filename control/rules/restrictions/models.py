from datetime import datetime

from sqlalchemy import BigInteger, Index

from control.base.rows import Field, Stored


class RestrictionRow(Stored, table=True):
    """One identifier of a restricted person. The request itself may be lost to a restore."""

    __tablename__ = "restrictions"
    __table_args__ = (Index("ix_restrictions_subject", "tenant_id", "subject_hash"),)

    request_id: str = Field(primary_key=True)
    subject_hash: str = Field(primary_key=True)
    tenant_id: str = Field(foreign_key="tenants.id")
    # None if the subject had no key, and so no memories. None can be added while this stands.
    key_id: int | None = Field(sa_type=BigInteger, index=True)
    placed_at: datetime


restrictions = Stored.metadata.tables["restrictions"]
