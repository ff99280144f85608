"""The export as JSON. It is stored too, so a field that is added needs a default."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from control.memory.schemas.memories import Source


class CopiedMemory(BaseModel):
    id: str
    revision: int
    bank: str
    status: str
    text: str
    inferred: bool = Field(description="An agent concluded it, or built it on other memories.")
    source: Source
    purpose: str
    category: str | None
    key: str | None = None
    labels: list[str]
    metadata: dict[str, Any]
    created_at: datetime
    ends_at: datetime | None


class CopiedRecord(BaseModel):
    id: str
    source: str | None
    text: str | None = Field(description="Null if it is not text.")
    values: list[str] = Field(description="The other strings of one that has no fields.")
    fields: dict[str, Any] = Field({}, description="A row's values beside its text, by name.")


class CopiedStore(BaseModel):
    name: str
    problem: str | None = Field(description="Why there may be more.")
    records: list[CopiedRecord]
    copies: list[CopiedRecord] = Field(
        [], description="What only memwarden's snapshots still hold."
    )


class CopiedConsent(BaseModel):
    purpose: str
    category: str | None
    granted: bool
    recorded_at: datetime
    expires_at: datetime | None


class Copy(BaseModel):
    format: int = 1
    request: str
    made_at: datetime
    expires_at: datetime
    controller: str | None
    contact: str | None
    identifiers: list[str]
    purposes: dict[str, str | None] = Field(description="The lawful basis of each, by name.")
    recipients: list[str]
    consents: list[CopiedConsent]
    memories: list[CopiedMemory]
    stores: list[CopiedStore]
    not_searched: list[str] = Field(description="Backups and places outside memwarden's reach.")
    withheld_records: int = Field(
        description="Others' records that mention the subject or derive from theirs."
    )
    withheld_numbers: int = Field(description="Id, card and account numbers, and secrets.")
