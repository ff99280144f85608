from datetime import date, datetime
from typing import Literal

from sqlalchemy import BigInteger, Index, UniqueConstraint
from sqlmodel import AutoString

from control.base.rows import JOURNALLED, Field, Stored

State = Literal["unverified", "verified", "started", "closed", "refused"]


class PrivacyRequestRow(Stored, table=True):
    """`sealed_record` is the request. The plain columns repeat what queries need of it."""

    __tablename__ = "requests"
    __table_args__ = (
        UniqueConstraint("tenant_id", "fingerprint", name="uq_requests_fingerprint"),
        Index("ix_requests_subject", "tenant_id", "subject_hash"),
        Index("ix_requests_order", "tenant_id", "id"),
        Index("ix_requests_state", "tenant_id", "state", "id"),
        # The last two columns let the search for overdue ones read no row.
        Index(
            "ix_requests_due",
            *("tenant_id", "closed_at", "due", "id", "acknowledge_by", "acknowledged"),
        ),
        # A position in the audit log means nothing to another copy of the data.
        {"info": {"journalled": True, "positions": ["closing_event"]}},
    )

    id: str = Field(primary_key=True)
    tenant_id: str = Field(foreign_key="tenants.id")
    type: str
    regime: str
    state: State = Field(sa_type=AutoString)
    due: date
    acknowledge_by: date | None
    acknowledged: date | None
    closed_at: datetime | None
    subject_hash: str
    fingerprint: bytes  # equal when the same request is sent again
    aliases_hash: bytes  # of those that it came with
    sealed_record: bytes  # under the tenant's key. It never changes after the closing
    key_id: int = Field(sa_type=BigInteger)
    sealed_person: bytes | None  # under the request's own key, and None once that has ended
    closing_event: int | None = Field(sa_type=BigInteger)
    hook: str | None  # the name in the config of the webhook that brought it
    callback_at: datetime | None  # when its closing is next to be reported
    callback_failures: int


class RequestIdentifierRow(Stored, table=True):
    """The keyed hash of an identifier that a verified request claims."""

    __tablename__ = "request_identifiers"
    __table_args__ = JOURNALLED

    tenant_id: str = Field(primary_key=True)
    identifier_hash: str = Field(primary_key=True)
    request_id: str = Field(primary_key=True, foreign_key="requests.id", index=True)


requests = Stored.metadata.tables["requests"]
identifiers = Stored.metadata.tables["request_identifiers"]
