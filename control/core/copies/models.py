"""The records of attached stores that snapshots and the quarantine keep."""

from datetime import datetime

from sqlalchemy import BigInteger, Column, Index

from control.base.db import SERIAL
from control.base.rows import JOURNALLED, Field, Stored


class Copy(Stored):
    """A record of an attached store, sealed under its subject's key."""

    tenant_id: str = Field(foreign_key="tenants.id")
    store: str
    record: bytes  # the keyed hash of its id
    key_id: int = Field(sa_type=BigInteger, index=True)
    digest: bytes  # under that key too, so no guess at the text can be tested once it is gone
    source_hash: str | None
    size: int  # when opened
    owner_hash: str | None  # of the whole of an owner such as alice:chat1, which a hold may name


class VersionOutline(Copy):
    """It is part of each snapshot whose position is at least `since` and below `until`."""

    id: int = Field(sa_column=Column(SERIAL, primary_key=True))
    since: int = Field(sa_type=BigInteger)
    until: int = Field(sa_type=BigInteger)


class VersionRow(VersionOutline, table=True):
    __tablename__ = "store_versions"
    __table_args__ = (
        Index("ix_store_versions_record", "tenant_id", "store", "record", "since", "until"),
    )

    sealed: bytes  # last, as SQLite reads through a long value to reach the columns after it


class QuarantinedOutline(Copy):
    id: str = Field(primary_key=True)
    switch_id: str  # the switch that keeps it out now
    state: str  # saved (and perhaps still in the store), moved, id_taken or rolled_back
    detail: str | None
    moved_at: datetime
    retry_at: datetime | None


class QuarantinedRow(QuarantinedOutline, table=True):
    __tablename__ = "store_quarantine"
    __table_args__ = (
        Index("ix_store_quarantine_record", "tenant_id", "store", "record"),
        Index("ix_store_quarantine_switch", "tenant_id", "switch_id", "state"),
        JOURNALLED,
    )

    sealed: bytes


versions = Stored.metadata.tables["store_versions"]
quarantine = Stored.metadata.tables["store_quarantine"]
COPIES = (versions, quarantine)
