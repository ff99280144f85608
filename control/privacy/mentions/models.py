from datetime import datetime
from typing import Literal

from sqlalchemy import UniqueConstraint
from sqlmodel import AutoString

from control.base.rows import JOURNALLED, Field, Stored

State = Literal["pending", "redacted", "deleted", "kept", "attested", "gone"]


class MentionRow(Stored, table=True):
    """It points at a record and copies none of it, so its owner's erasure leaves nothing here."""

    __tablename__ = "mentions"
    __table_args__ = (
        UniqueConstraint("request_id", "store", "target", name="uq_mentions_target"),
        JOURNALLED,
    )

    id: str = Field(primary_key=True)
    tenant_id: str
    request_id: str = Field(foreign_key="requests.id")
    store: str
    target: str  # a revision as `id@number`, or a keyed hash of an attached record
    state: State = Field(sa_type=AutoString)
    proposal: str | None  # a keyed hash of the decision that waits for a second person
    proposed: str | None  # its action
    decided_by: str | None
    decided_at: datetime | None
    sealed_reason: bytes | None  # under the request's key


mentions = Stored.metadata.tables["mentions"]
