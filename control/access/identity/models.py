from datetime import datetime

from sqlalchemy import Index

from control.base.rows import Field, Stored


class RevocationRow(Stored, table=True):
    __tablename__ = "revocations"
    __table_args__ = (Index("ix_revocations_target", "tenant_id", "target"),)

    id: str = Field(primary_key=True)
    tenant_id: str = Field(foreign_key="tenants.id")
    target: str  # the keyed name of an identity or of one JWT
    created_by: str
    created_at: datetime
    lifted_at: datetime | None


revocations = Stored.metadata.tables["revocations"]
