"""Runs and findings. They hold ids, labels and counts, so nothing here is sealed."""

from datetime import datetime

from sqlalchemy import BigInteger, Index, UniqueConstraint

from control.base.rows import Field, Stored


class AuditRunRow(Stored, table=True):
    __tablename__ = "audit_runs"
    __table_args__ = (UniqueConstraint("tenant_id", "tick", name="uq_audit_runs_tick"),)

    id: str = Field(primary_key=True)
    tenant_id: str = Field(foreign_key="tenants.id")
    tick: datetime | None  # None unless the clock started it
    wanted: str  # names of checks, with spaces between; empty for all
    status: str = Field(index=True)
    attempts: int
    started_by: str
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    results: str  # JSON


class AuditFindingRow(Stored, table=True):
    __tablename__ = "audit_findings"
    __table_args__ = (Index("ix_audit_findings_state", "tenant_id", "state", "check_name"),)

    id: str = Field(primary_key=True)
    tenant_id: str = Field(foreign_key="tenants.id")
    check_name: str
    kind: str
    store: str | None
    key: str
    severity: str
    detail: str
    remedy: str
    amount: int = Field(sa_type=BigInteger)
    evidence: str  # JSON
    state: str
    first_seen_at: datetime
    last_seen_at: datetime
    last_run_id: str
    resolved_at: datetime | None
    handled_by: str | None
    reason: str | None
    accepted_until: datetime | None


runs = Stored.metadata.tables["audit_runs"]
findings = Stored.metadata.tables["audit_findings"]
