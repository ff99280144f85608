from datetime import datetime

from sqlalchemy import BigInteger, Index

from control.base.rows import JOURNALLED, Field, Stored

OPEN = 2**62  # the `until` of a version that the latest snapshot still saw


class StoreSnapshotRow(Stored, table=True):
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


class MoveRow(Stored, table=True):
    """A switch's order to move its records out of one store, written as it is thrown."""

    __tablename__ = "store_moves"
    __table_args__ = JOURNALLED  # so that its counts stay those of the quarantine

    switch_id: str = Field(primary_key=True)
    store: str = Field(primary_key=True)
    tenant_id: str = Field(foreign_key="tenants.id", index=True)
    done: bool
    moved: int
    failed: int
    detail: str | None


class PlanRow(Stored, table=True):
    """A dry run. Its steps follow from its snapshots, so it holds nothing of any record."""

    __tablename__ = "store_plans"

    id: str = Field(primary_key=True)
    tenant_id: str = Field(foreign_key="tenants.id")
    store: str
    snapshot_id: str = Field(index=True)  # the store as it was planned for
    sealed: bytes  # the request
    fingerprint: str


class AppliedRow(Stored, table=True):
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


snapshots = Stored.metadata.tables["store_snapshots"]
moves = Stored.metadata.tables["store_moves"]
plans = Stored.metadata.tables["store_plans"]
applied = Stored.metadata.tables["store_rollbacks"]
