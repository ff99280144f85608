from datetime import datetime

from sqlalchemy import UniqueConstraint
from sqlmodel import Field, SQLModel


class Mention(SQLModel, table=True):
    """It points at a record and holds none of it, as that is someone else's to have erased."""

    __tablename__ = "mentions"
    __table_args__ = (UniqueConstraint("request_id", "store", "target", name="uq_mentions_target"),)

    id: str = Field(primary_key=True)
    tenant_id: str
    request_id: str = Field(foreign_key="requests.id")
    store: str
    target: str  # a revision as `id@number`, or a keyed hash of an attached record
    state: str
    proposal: str | None  # a keyed hash of the decision that waits for a second person
    proposed: str | None  # its action
    decided_by: str | None
    decided_at: datetime | None
    sealed_reason: bytes | None  # under the request's key


mentions = SQLModel.metadata.tables["mentions"]
