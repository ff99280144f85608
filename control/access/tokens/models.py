from datetime import datetime

from sqlalchemy import JSON
from sqlmodel import Field, SQLModel


class Token(SQLModel, table=True):
    __tablename__ = "tokens"

    id: str = Field(primary_key=True)
    tenant_id: str | None = Field(foreign_key="tenants.id", index=True)  # None: every tenant
    secret_hash: bytes = Field(index=True, unique=True)
    name: str
    role: str
    banks: list[str] = Field(sa_type=JSON)
    purposes: list[str] = Field(sa_type=JSON)
    source_kinds: list[str] = Field(sa_type=JSON)
    subject_hash: str | None  # "*" for any subject
    created_at: datetime
    revoked_at: datetime | None


tokens = SQLModel.metadata.tables["tokens"]
