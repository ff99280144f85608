from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from control.base.inputs import Identifier, Input
from control.base.paging import Cursor, Page
from control.rules.switches.sources import SOURCE_SCOPES, Domain

Kind = Literal["instruction", "secret", "pii", "no_owner", "no_source", "unreadable"]
Status = Literal["running", "clean", "found", "unchecked", "cancelled"]


class NewScan(Input):
    rate: int = Field(200, ge=1, le=1_000_000, description="Records checked in a second, at most.")


class ScanCounts(BaseModel):
    """Of records. One with findings of two kinds counts under both."""

    records: int = 0
    instruction: int = 0
    secret: int = 0
    pii: int = 0
    no_owner: int = 0
    no_source: int | None = Field(0, description="Null if the store's mapping has no source.")
    unreadable: int = Field(0, description="Binary, or too large.")
    no_tenant: int = Field(0, description="In a shared store. They are neither checked nor listed.")


class Scan(BaseModel):
    id: str
    store: str
    status: Status = Field(description="`unchecked` outranks `found`.")
    detail: str = Field(description="What could not be checked.")
    counts: ScanCounts
    rate: int
    policy_revision: str | None
    started_at: datetime
    finished_at: datetime | None


class ScanFinding(BaseModel):
    record: str | None = Field(description="Null for an auditor, or while its owner is fenced.")
    kind: Kind
    types: list[str]


class FindingCursor(Cursor):
    kind: Kind | None = None


class ScanSearch(Input, Cursor):
    """A record must match all that is given."""

    phrase: Identifier | None = Field(None, description="Case, spacing and disguises are ignored.")
    source: Identifier | None = Field(None, description="Compared exactly.")
    source_domain: Domain | None = Field(None, description="Its subdomains too.")
    source_prefix: Identifier | None = Field(None, description="How a source's id begins.")

    @property
    def sources(self) -> dict[str, str]:
        return self.model_dump(include=set(SOURCE_SCOPES), exclude_none=True)

    @model_validator(mode="after")
    def _says_what_to_find(self) -> Self:
        if self.phrase is None and not self.sources:
            raise ValueError("give phrase, source, source_domain or source_prefix")
        return self


class Match(BaseModel):
    record: str
    subject: str | None
    source: str | None
    excerpt: str | None


class Matches(Page[Match]):
    records: int = Field(description="How many of the tenant's records were read.")
    matched: int = Field(description="On all pages.")
    withheld: int = Field(description="Left out of this page: their owner is being erased.")
    unsearched: int = Field(description="Records that are unreadable, or name no tenant.")
