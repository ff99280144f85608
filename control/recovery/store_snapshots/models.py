from datetime import datetime

from sqlalchemy import BigInteger, Column, Index
from sqlmodel import Field, SQLModel

from control.base.db import SERIAL

OPEN = 2**62  # the `until` of a version that the latest snapshot still saw


class StoreSnapshot(SQLModel, table=True):
    __tablename__ = "store_snapshots"
    __table_args__ = (Index("ix_store_snapshots_store", "tenant_id", "store", "position"),)

    id: str = Field(primary_key=True)
    tenant_id: str = Field(foreign_key="tenants.id")
    store: str
    name: str | None
    kind: str  # a working one is what a diff or a plan took for "now"
    state: str  # started, taken, or deleted: its versions are still to be freed
    position: int = Field(sa_type=BigInteger)  # the sequence number of the event of its start
    records: int
    unowned: int
    oversized: int
    created_at: datetime
    expires_at: datetime | None


class Copy(SQLModel):
    """A record of an attached store, sealed under its subject's key."""

    tenant_id: str = Field(foreign_key="tenants.id")
    store: str
    record: bytes  # the keyed hash of its id
    key_id: int = Field(sa_type=BigInteger, index=True)
    digest: bytes  # under that key too, so no guess at her text can be tested once it is gone
    source_hash: str | None
    size: int  # when opened
    owner_hash: str | None  # of the whole of an owner such as alice:chat1, which a hold may name


class Version(Copy, table=True):
    """It is part of each snapshot whose position is at least `since` and below `until`."""

    __tablename__ = "store_versions"
    __table_args__ = (
        Index("ix_store_versions_record", "tenant_id", "store", "record", "since", "until"),
    )

    id: int = Field(sa_column=Column(SERIAL, primary_key=True))
    since: int = Field(sa_type=BigInteger)
    until: int = Field(sa_type=BigInteger)
    sealed: bytes  # last, as SQLite reads through a long value to reach the columns after it


class Quarantined(Copy, table=True):
    __tablename__ = "store_quarantine"
    __table_args__ = (
        Index("ix_store_quarantine_record", "tenant_id", "store", "record"),
        Index("ix_store_quarantine_switch", "tenant_id", "switch_id", "state"),
    )

    id: str = Field(primary_key=True)
    switch_id: str  # the switch that keeps it out now
    state: str  # saved (and perhaps still in the store), moved, id_taken or rolled_back
    detail: str | None
    moved_at: datetime
    retry_at: datetime | None
    sealed: bytes


class Move(SQLModel, table=True):
    """A switch's order to move its records out of one store, written as it is thrown."""

    __tablename__ = "store_moves"

    switch_id: str = Field(primary_key=True)
    store: str = Field(primary_key=True)
    tenant_id: str = Field(foreign_key="tenants.id", index=True)
    done: bool
    moved: int
    failed: int
    detail: str | None


class Plan(SQLModel, table=True):
    """A dry run. Its steps follow from its snapshots, so it holds nothing of any record."""

    __tablename__ = "store_plans"

    id: str = Field(primary_key=True)
    tenant_id: str = Field(foreign_key="tenants.id")
    store: str
    snapshot_id: str = Field(index=True)  # the store as it was planned for
    sealed: bytes  # the request
    fingerprint: str


class Applied(SQLModel, table=True):
    """A rollback, written before it touches the store."""

    __tablename__ = "store_rollbacks"

    id: str = Field(primary_key=True)
    tenant_id: str = Field(foreign_key="tenants.id", index=True)
    store: str
    incident_id: str | None
    before: str  # the snapshots between which its changes lie
    after: str
    created_at: datetime
    finished_at: datetime | None
    removed: int
    restored: int
    kept: int
    conflicts: int
    undone_by: str | None


snapshots = SQLModel.metadata.tables["store_snapshots"]
versions = SQLModel.metadata.tables["store_versions"]
quarantine = SQLModel.metadata.tables["store_quarantine"]
moves = SQLModel.metadata.tables["store_moves"]
plans = SQLModel.metadata.tables["store_plans"]
applied = SQLModel.metadata.tables["store_rollbacks"]
COPIES = (versions, quarantine)
