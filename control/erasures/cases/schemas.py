from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from control.base.inputs import Identifier, Input, Label, Name, Tag, Text
from erase.crosscheck.hits import Count, Hit
from erase.links.showing import Walk
from erase.receipt import StoreResult
from erase.verdict import Status


class TypedId(Input):
    type: Tag = Field(
        description="`subject`, or a type that one of the tenant's stores or links takes."
    )
    value: Identifier


class ExcludedPlace(Input):
    store: Name
    place: Text = Field(description="As a hit names it.")


class Exclusions(Input):
    excluded: list[Identifier] = Field(
        [], max_length=1000, description="Look-alike owners who are someone else."
    )
    excluded_places: list[ExcludedPlace] = Field(
        [], max_length=1000, description="Places whose hits are not the subject."
    )


class Decisions(Exclusions):
    aliases: list[Identifier] = Field(
        [], max_length=100, description="Other ids of the same person. Each is erased everywhere."
    )
    identifiers: list[TypedId] = Field(
        [], max_length=1000, description="Each is given only to the stores that take its type."
    )


class NewErasure(Decisions):
    subject: Identifier | None = None
    dry_run: bool = False

    @model_validator(mode="after")
    def _names_someone(self) -> Self:
        if self.subject is None and not self.identifiers:
            raise ValueError("give subject or identifiers")
        return self


class StoreProgress(StoreResult):
    step: Literal["waiting", "find", "delete", "cross_check", "purge", "verify", "done"] = Field(
        description="Until it is `done`, the state is `unchecked`."
    )
    resumes_at: datetime | None = Field(
        None,
        description="When a purge that waits, a lock that ends or a failure is taken up again.",
    )
    hits: list[Hit] = Field(
        [],
        description="What the cross-check found, with the ways out. They name people, so only a "
        "privacy officer who asks for this one erasure gets them.",
    )
    identifiers: list[Count] = Field([], description="Likewise, in a dry run: each one's records.")


class Erasure(BaseModel):
    id: str
    scope: Literal["person", "tenant"]
    status: Status
    waits_for_key: bool = Field(description="It goes on once the tenant's key is enabled.")
    dry_run: bool
    attempt: int
    opened_at: datetime
    finished_at: datetime | None
    stores: list[StoreProgress]
    summary: str | None = None
    walk: Walk | None = Field(
        None, description="If the tenant has links. Like the hits, only for a privacy officer."
    )


class Attestation(Input):
    store: Identifier = Field(
        description="The manual step, as the erasure or the register names it. Or an attached "
        "store in which the subject has no id."
    )
    by: Label = Field(description="Who did it. The name goes into the receipt.")


class Offboarding(Input):
    confirm: Label = Field(description="The tenant's id, once more.")


class Signature(BaseModel):
    keyid: str
    sig: str


class Envelope(BaseModel):
    """A DSSE envelope around an in-toto Statement."""

    payload: str
    payloadType: str  # noqa: N815
    signatures: list[Signature]


class NewReopening(Input):
    subject: Identifier
    type: Tag = Field("subject", description="That of the id.")


class Reopening(BaseModel):
    subject_hash: str
