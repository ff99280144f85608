"""The ledger's tables. Whatever could be personal is sealed, or is a keyed hash."""

from datetime import datetime
from typing import Literal, Protocol

from sqlalchemy import BigInteger, Column, Index, UniqueConstraint, text
from sqlmodel import AutoString

from control.base.db import SERIAL
from control.base.rows import Field, Stored
from policies.rules import SourceKind

MemoryState = Literal["active", "quarantined"]
Trust = Literal["trusted", "untrusted"]


class Named(Protocol):
    """A row that names a revision."""

    memory_id: str
    number: int


def _where_set(column: str) -> Index:
    """For work on the few rows that have a value here and still have content."""
    pending = text(f"{column} IS NOT NULL")
    return Index(
        f"ix_revisions_{column}",
        *("tenant_id", "emptied", column),
        sqlite_where=pending,
        postgresql_where=pending,
    )


class BankRow(Stored, table=True):
    __tablename__ = "banks"

    tenant_id: str = Field(primary_key=True, foreign_key="tenants.id")
    name: str = Field(primary_key=True)
    created_at: datetime


class MemoryRow(Stored, table=True):
    __tablename__ = "memories"
    __table_args__ = (UniqueConstraint("key_id", "bank", "key_hash", name="uq_memories_key"),)

    id: str = Field(primary_key=True)
    tenant_id: str = Field(foreign_key="tenants.id")
    bank: str
    key_id: int = Field(sa_type=BigInteger)  # the data key of its subject, or of its bank
    key_hash: bytes | None  # of the `key` that its writer gave
    last_revision: int
    uses: int  # how often it was recalled or cited
    used_at: datetime | None


class RevisionRow(Stored, table=True):
    """What it says and where it came from never change, until a sweep empties it."""

    __tablename__ = "revisions"
    __table_args__ = (
        UniqueConstraint("memory_id", "number", name="uq_revisions_number"),
        Index("ix_revisions_owner", "key_id", "bank", "fingerprint", "live"),
        Index("ix_revisions_news", "key_id", "bank", "position"),
        Index("ix_revisions_source", "tenant_id", "source_hash", "position"),
        Index("ix_revisions_writer", "tenant_id", "writer", "position"),
        Index("ix_revisions_trace", "tenant_id", "trace_hash", "writer", "position"),
        Index("ix_revisions_content", "key_id", "content_hash"),
        Index(
            "ix_revisions_joint_key",
            "joint_key_id",
            sqlite_where=text("joint_key_id IS NOT NULL"),
            postgresql_where=text("joint_key_id IS NOT NULL"),
        ),
        _where_set("forgotten_by"),
        _where_set("ends_at"),
        _where_set("retired_at"),
    )

    id: int = Field(sa_column=Column(SERIAL, primary_key=True))
    tenant_id: str
    bank: str
    memory_id: str = Field(foreign_key="memories.id")
    number: int
    edition: int  # the number of the first revision that says the same; merged copies share it
    key_id: int = Field(sa_type=BigInteger)
    personal: bool  # False for a memory about nobody
    position: int = Field(sa_type=BigInteger)
    standing: bool  # not undone by a rollback
    live: bool  # one of its memory's heads
    state: str
    trust: str
    purpose: str
    category: str | None
    writer: str
    source_kind: SourceKind = Field(sa_type=AutoString)
    source_hash: str
    trace_hash: str | None  # of the turn in which it was written
    policy_revision: str
    fingerprint: bytes  # equal for writes that differ in nothing
    term_count: int
    created_at: datetime
    sealed: bytes
    content_hash: bytes | None  # equal for writes that differ only in where they came from
    memory_type: str | None
    external: bool  # admitted for an application's own store, so recall leaves it out
    retired_at: datetime | None  # when it ceased to be a head
    forgotten_at: datetime | None
    forgotten_by: str | None  # only if it stood until then; it stays when that is undone
    withdrawn_at: datetime | None  # when a sweep found that its consent had ended
    ends_at: datetime | None  # once this has passed, nothing brings it back
    end_cause: str | None
    emptied: bool  # its content is gone; the row stays for the lineage of others
    joint_key_id: int | None = Field(sa_type=BigInteger)  # seals it, in place of its owner's key


class LineageRow(Stored, table=True):
    __tablename__ = "lineage"

    revision_id: int = Field(sa_type=BigInteger, primary_key=True, foreign_key="revisions.id")
    parent_id: int = Field(
        sa_type=BigInteger, primary_key=True, foreign_key="revisions.id", index=True
    )


class TermRow(Stored, table=True):
    """The index of words, entities and labels. It is a projection, and only proposes ids."""

    __tablename__ = "terms"
    __table_args__ = ({"sqlite_with_rowid": False},)

    key_id: int = Field(sa_type=BigInteger, primary_key=True)
    term_hash: int = Field(sa_type=BigInteger, primary_key=True)
    revision_id: int = Field(sa_type=BigInteger, primary_key=True, index=True)
    occurrences: int


class ChangeRow(Stored, table=True):
    """A revision began or ceased to stand. It holds ids alone, and so outlives an erasure."""

    __tablename__ = "changes"
    __table_args__ = (Index("ix_changes_position", "tenant_id", "bank", "position"),)

    memory_id: str = Field(primary_key=True)
    position: int = Field(sa_type=BigInteger, primary_key=True)
    number: int = Field(primary_key=True)
    edition: int
    tenant_id: str
    bank: str
    state: str
    standing: bool


class SourcePartRow(Stored, table=True):
    """A keyed hash of a domain or a prefix of a source's id."""

    __tablename__ = "source_parts"
    __table_args__ = ({"sqlite_with_rowid": False},)

    tenant_id: str = Field(primary_key=True)
    part: int = Field(sa_type=BigInteger, primary_key=True)
    source_hash: str = Field(primary_key=True)


class PendingScrubRow(Stored, table=True):
    """Rows were deleted whose key lives on, so the database's files must be scrubbed."""

    __tablename__ = "pending_scrubs"

    id: str = Field(primary_key=True)


banks = Stored.metadata.tables["banks"]
memories = Stored.metadata.tables["memories"]
revisions = Stored.metadata.tables["revisions"]
lineage = Stored.metadata.tables["lineage"]
terms = Stored.metadata.tables["terms"]
changes = Stored.metadata.tables["changes"]
source_parts = Stored.metadata.tables["source_parts"]
pending_scrubs = Stored.metadata.tables["pending_scrubs"]


class VectorRow(Stored, table=True):
    """A revision has two only while its tenant changes models."""

    __tablename__ = "vectors"

    revision_id: int = Field(sa_type=BigInteger, primary_key=True, foreign_key="revisions.id")
    key_id: int = Field(sa_type=BigInteger, index=True)
    model: str = Field(primary_key=True)
    sealed: bytes


vectors = Stored.metadata.tables["vectors"]
