from datetime import datetime

from sqlalchemy import JSON, BigInteger, Column

from control.base.db import SERIAL
from control.base.rows import Field, Stored


class ScanRow(Stored, table=True):
    __tablename__ = "scans"

    id: str = Field(primary_key=True)
    tenant_id: str = Field(foreign_key="tenants.id")
    store: str
    status: str = Field(index=True)
    rate: int
    policy_revision: str | None  # of the gate that checked what is counted so far
    counts: dict[str, int] = Field(sa_column=Column(JSON, nullable=False))
    failure: str | None
    started_at: datetime
    finished_at: datetime | None


class ScanMarkRow(Stored, table=True):
    """A record that a running scan has checked. Stores keep no order that a cursor could use."""

    __tablename__ = "scan_marks"

    scan_id: str = Field(primary_key=True, foreign_key="scans.id")
    digest: bytes = Field(primary_key=True)
    tenant_id: str


class ScanFindingRow(Stored, table=True):
    __tablename__ = "scan_findings"

    id: int = Field(sa_column=Column(SERIAL, primary_key=True))
    scan_id: str = Field(foreign_key="scans.id", index=True)
    tenant_id: str
    kind: str
    types: list[str] = Field(sa_column=Column(JSON, nullable=False))
    key_id: int | None = Field(sa_type=BigInteger, index=True)  # its owner's, if it has one
    sealed: bytes | None  # the record's id; None if its owner was fenced


scans = Stored.metadata.tables["scans"]
marks = Stored.metadata.tables["scan_marks"]
findings = Stored.metadata.tables["scan_findings"]
