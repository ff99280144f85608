from datetime import datetime

from sqlalchemy import JSON
from sqlmodel import AutoString

from control.base.roles import Role
from control.base.rows import Field, Stored


class TokenRow(Stored, table=True):
    __tablename__ = "tokens"

    id: str = Field(primary_key=True)
    tenant_id: str | None = Field(foreign_key="tenants.id", index=True)  # None: every tenant
    secret_hash: bytes = Field(index=True, unique=True)
    name: str
    role: Role = Field(sa_type=AutoString)
    banks: list[str] = Field(sa_type=JSON)
    purposes: list[str] = Field(sa_type=JSON)
    source_kinds: list[str] = Field(sa_type=JSON)
    subject_hash: str | None  # "*" for any subject
    created_at: datetime
    revoked_at: datetime | None


tokens = Stored.metadata.tables["tokens"]
