from datetime import datetime

from sqlalchemy import BigInteger, ColumnElement, Index

from control.base.rows import Field, Stored
from erase.reasons import Why


class ErasureRow(Stored, table=True):
    __tablename__ = "erasures"

    id: str = Field(primary_key=True)
    tenant_id: str = Field(foreign_key="tenants.id", index=True)
    status: str = Field(index=True)
    dry_run: bool
    whole_tenant: bool
    attempt: int
    sealed_subjects: bytes | None  # under the case's key; None once the re-check window is over
    opened_at: datetime
    finished_at: datetime | None
    forget_at: datetime | None = Field(index=True)


class StepOutline(Stored):
    """One store's part of a case, without what is sealed, which may be large."""

    erasure_id: str = Field(primary_key=True, foreign_key="erasures.id")
    store: str = Field(primary_key=True)
    tenant_id: str
    kind: str
    step: str
    state: str
    found: int
    remaining: int
    reasons: str  # as JSON
    until: datetime | None
    resumes_at: datetime | None = Field(index=True)
    cross_check: str | None  # its report, as JSON


class ErasureStepRow(StepOutline, table=True):
    __tablename__ = "erasure_steps"

    sealed_findings: bytes | None  # under the case's key
    sealed_needles: bytes | None  # pieces of the text, under a key that ends with the step


class ExclusionRow(Stored, table=True):
    __tablename__ = "exclusions"

    erasure_id: str = Field(primary_key=True, foreign_key="erasures.id")
    digest: str = Field(primary_key=True)  # keyed, of an owner or of a store's place
    tenant_id: str
    subject_hash: str | None = Field(index=True)  # set once it has matched a hit


class ReceiptRow(Stored, table=True):
    __tablename__ = "receipts"

    erasure_id: str = Field(primary_key=True, foreign_key="erasures.id")
    attempt: int = Field(primary_key=True)
    tenant_id: str
    envelope: str


class FenceRow(Stored, table=True):
    __tablename__ = "fences"
    __table_args__ = (Index("ix_fences_canonical", "tenant_id", "canonical_hash"),)

    tenant_id: str = Field(primary_key=True, foreign_key="tenants.id")
    subject_hash: str = Field(primary_key=True)
    key_id: int | None = Field(sa_type=BigInteger, index=True)  # None if the subject had no key
    erasure_id: str = Field(foreign_key="erasures.id")
    canonical_hash: str | None  # what its spellings share. None if it is older than this column


erasures = Stored.metadata.tables["erasures"]
steps = Stored.metadata.tables["erasure_steps"]
exclusions = Stored.metadata.tables["exclusions"]
receipts = Stored.metadata.tables["receipts"]
fences = Stored.metadata.tables["fences"]


def has_reason(why: Why) -> ColumnElement[bool]:
    """Of a step. No value can pass for a code, as JSON escapes the quotes in a string."""
    return steps.c.reasons.contains(f'"code":"{why.name}"', autoescape=True)
