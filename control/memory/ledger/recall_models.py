"""The recall log. It indexes the audit log's recalls by memory, trace and person."""

from datetime import datetime

from sqlalchemy import BigInteger, Index

from control.base.rows import Field, Stored


class LoggedRecallRow(Stored, table=True):
    __tablename__ = "recalls"
    __table_args__ = (
        Index("ix_recalls_trace", "tenant_id", "trace_hash"),
        Index("ix_recalls_person", "tenant_id", "person"),
    )

    id: str = Field(primary_key=True)
    tenant_id: str
    position: int = Field(sa_type=BigInteger)  # of its audit event, which lists the memories
    reader: str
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


recalls = Stored.metadata.tables["recalls"]
servings = Stored.metadata.tables["servings"]
