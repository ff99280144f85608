from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from control.inputs import Identifier, Input, Label
from erase.receipt import StoreResult
from erase.verdict import Status


class NewErasure(Input):
    subject: Identifier
    aliases: list[Identifier] | None = Field(
        None, max_length=100, description="Other ids of the same person. Each is erased everywhere."
    )
    dry_run: bool = False


class StoreProgress(StoreResult):
    step: Literal["waiting", "find", "delete", "purge", "verify", "done"] = Field(
        description="Until it is `done`, the state is `unchecked`."
    )
    resumes_at: datetime | None = Field(
        None,
        description="When a purge that waits, a lock that ends or a failure is taken up again.",
    )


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


class Attestation(Input):
    store: Identifier = Field(
        description="The manual step, as the erasure or the register names it."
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


class Reopening(BaseModel):
    subject_hash: str
