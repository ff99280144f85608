from datetime import datetime
from typing import Literal

from sqlalchemy import BigInteger, Index
from sqlmodel import AutoString

from control.base.rows import JOURNALLED, Field, Stored

Basis = Literal[
    "consent",
    "contract",
    "legal_obligation",
    "vital_interests",
    "public_task",
    "legitimate_interests",
]


class PurposeRow(Stored, table=True):
    __tablename__ = "purposes"
    __table_args__ = JOURNALLED

    tenant_id: str = Field(primary_key=True, foreign_key="tenants.id")
    name: str = Field(primary_key=True)
    basis: Basis = Field(sa_type=AutoString)
    training: bool
    agreement_reference: str | None
    agreement_expires_at: datetime | None


class ConsentRow(Stored, table=True):
    """A grant or a withdrawal. Rows are only added, so they are also the history."""

    __tablename__ = "consents"
    __table_args__ = (
        Index("ix_consents_subject", "key_id", "purpose", "position"),
        Index("ix_consents_expiry", "tenant_id", "expires_at"),
    )

    id: str = Field(primary_key=True)
    tenant_id: str = Field(foreign_key="tenants.id", index=True)
    key_id: int = Field(sa_type=BigInteger)
    purpose: str
    category: str | None  # None covers every category
    granted: bool
    position: int = Field(sa_type=BigInteger)
    recorded_at: datetime
    expires_at: datetime | None


purposes = Stored.metadata.tables["purposes"]
consents = Stored.metadata.tables["consents"]
