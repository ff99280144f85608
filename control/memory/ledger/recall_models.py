"""The recall log. It says what each recall served, by memory, trace and person."""

from datetime import datetime

from sqlalchemy import BigInteger, Index

from control.base.rows import Field, Stored


class LoggedRecallRow(Stored, table=True):
    __tablename__ = "recalls"
    __table_args__ = (
        Index("ix_recalls_trace", "tenant_id", "trace_hash"),
        Index("ix_recalls_person", "tenant_id", "person"),
        Index("ix_recalls_age", "tenant_id", "created_at"),
    )

    id: str = Field(primary_key=True)
    tenant_id: str
    position: int = Field(sa_type=BigInteger)  # of its audit event, which has a digest of this row
    reader: str
    token_id: str | None
    bank: str
    purpose: str
    memories: str  # each `id@number` as it was served, with spaces between
    positions: str  # of the same revisions, in any order: they lead to its servings
    context_hash: str
    person: str | None  # the subject's keyed hash, and after an erasure a random stand-in
    trace_hash: str | None
    final_context_hash: str | None
    created_at: datetime


class ServingRow(Stored, table=True):
    __tablename__ = "servings"
    __table_args__ = ({"sqlite_with_rowid": False},)

    tenant_id: str = Field(primary_key=True)
    revision_position: int = Field(sa_type=BigInteger, primary_key=True)
    recall_id: str = Field(primary_key=True)


class RecallGapRow(Stored, table=True):
    """A time of which the log may lack recalls."""

    __tablename__ = "recall_gaps"

    tenant_id: str = Field(primary_key=True)
    until: datetime = Field(primary_key=True)
    since: datetime | None  # of the backup that was restored. None for what the retention deleted


recall_gaps = Stored.metadata.tables["recall_gaps"]
recalls = Stored.metadata.tables["recalls"]
servings = Stored.metadata.tables["servings"]
