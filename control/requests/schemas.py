"""`Record` and `Person` are also stored, so a field that is added needs a default."""

import re
from datetime import date, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from control.erasures.schemas import Erasure
from control.inputs import Identifier, Input, Label, Tag, Text
from control.paging import Ordered
from control.requests.deadlines import Regime

Type = Literal["erase", "access", "restrict"]
Channel = Literal["api", "sheet", "webhook", "email", "form", "phone", "post", "in_person"]
State = Literal["unverified", "verified", "started", "closed", "refused"]
Method = Literal["account", "email", "phone", "document", "in_person", "agent", "upstream"]
Ground = Literal[
    "identity_unproven",
    "unfounded",
    "excessive",
    "legal_obligation",
    "legal_claims",
    "freedom_of_expression",
    "public_interest",
    "rights_of_others",
    "not_applicable",
    "withdrawn",
]
MAX_ALIASES = 40


def _spelt_plainly(value: object) -> object:
    if not (isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", value)):
        raise ValueError("must be a date, as in 2026-03-31")
    return value


def _plausible(day: date) -> date:
    if not 2000 <= day.year < 2099:
        raise ValueError("must be between the years 2000 and 2098")
    return day


Day = Annotated[
    date, Field(strict=False), BeforeValidator(_spelt_plainly), AfterValidator(_plausible)
]


class NewAlias(Input):
    type: Tag = Field(description="`id`, `email`, `phone`, `name`, or one of the tenant's.")
    value: Identifier
    origin: Label | None = Field(None, description="Where it was learnt.")
    shared: bool | None = Field(
        None,
        description="Someone else uses it too, so its records go to review. Left out, it is "
        "shared if a verified request about another subject names it.",
    )


class Aliases(Input):
    aliases: list[NewAlias] = Field(max_length=MAX_ALIASES)


class NewIdentityCheck(Input):
    method: Method
    note: Text | None = None
    id_received: Day | None = Field(
        None, description="When proof that had to be asked for came. It restarts the UK's clock."
    )


class Asked(Input):
    subject: Identifier
    type: Type
    regime: Regime
    received: Day | None = Field(None, description="By default today, in UTC.")
    reference: Label | None = Field(None, description="Yours. It is kept, so put no name in it.")
    aliases: list[NewAlias] = Field([], max_length=MAX_ALIASES)


class NewRequest(Asked):
    channel: Channel = "api"
    identity: NewIdentityCheck | None = None


class Batch(Input):
    items: list[Any] = Field(max_length=1000, description="Each as for a single request.")
    dry_run: bool = False


class Notice(Input):
    told: Day | None = Field(None, description="When the person was told. By default today.")


class NewExtension(Notice):
    reason: Text


class Refusal(Input):
    ground: Ground
    reason: Text = Field(description="For her letter.")


class NewApproval(Input):
    preview: Label | None = Field(None, description="The id of the preview that you read.")


class NewTask(Input):
    confirmed_by: Label | None = Field(None, description="Who said that it is done.")


class NewClosing(Input):
    partial: bool = Field(False, description="Close despite what is outstanding, and say so.")


class RequestFilter(Ordered):
    state: State | Literal["open"] | None = Field(
        None, description="`open` lists all that have not ended, the soonest due first."
    )
    overdue: bool = False


class RequestSearch(RequestFilter, Input):
    subject: Identifier


class Alias(BaseModel):
    type: str
    value: str
    origin: str | None
    shared: bool | None
    spellings: list[str]
    owns: bool = Field(description="Whether stores may file records under it.")


class Scope(BaseModel):
    owners: list[str] = Field(description="Records under these are hers.")
    shared: list[str] = Field(description="Records under these go to review.")
    terms: list[str] = Field(description="Other people's records are searched for these.")


class Person(BaseModel):
    """All that is personal, or was typed freely and may be."""

    subject: str
    aliases: list[Alias] = []
    scope: Scope | None = Field(None, description="As it was previewed, or carried out.")
    notes: dict[Literal["identity", "extension", "refusal"], str] = {}


class Act(BaseModel):
    by: str
    at: datetime


class IdentityCheck(Act):
    method: Method
    id_received: date | None = None


class Extension(Act):
    told: date
    first_due: date


class Holding(BaseModel):
    name: str
    mode: Literal["governed", "attached"]
    own: int = 0
    derived: int = Field(0, description="About others or nobody, and built on hers.")
    mentions: int = 0
    copies: int = Field(0, description="Hers in snapshots and quarantine of attached stores.")
    held: int = Field(0, description="Of her own and the derived, those under a hold or a lock.")
    problem: str | None = Field(None, description="Why the store was not searched in full.")


class Preview(Act):
    id: str
    stores: list[Holding]
    outside: list[str] = Field(description="Backups and manual steps, which are not searched.")


class Approval(Act):
    identity: str


class Task(BaseModel):
    recipient: str
    confirmed_by: str | None = None
    recorded: Act | None = None


class Export(BaseModel):
    made_at: datetime
    expires_at: datetime
    records: int
    downloaded_at: datetime | None = None


class Closing(Act):
    outcome: Literal["fulfilled", "partial", "refused"]
    ground: Ground | None = None
    outstanding: list[str] = []
    erasure: Erasure | None = Field(None, description="As it stood then.")
    mentions: dict[str, int] = {}
    restricted: bool = False
    controller: str | None = None
    contact: str | None = None


class Record(BaseModel):
    """What stays when the person is forgotten."""

    id: str
    type: Type
    regime: Regime
    channel: Channel
    reference: str | None
    state: State = "unverified"
    received: date
    due: date
    acknowledge_by: date | None
    acknowledged: date | None = None
    opened_at: datetime
    closed_at: datetime | None = None
    identity: IdentityCheck | None = None
    extension: Extension | None = None
    preview: Preview | None = None
    approvals: list[Approval] = []
    erasure_id: str | None = None
    export: Export | None = None
    unsearched: list[str] = Field([], description="Stores, when it was last carried out.")
    tasks: list[Task] = []
    closing: Closing | None = None


class Request(Record):
    person: Person | None = Field(description="Null for an auditor, and once she is forgotten.")


class Progress(Request):
    erasure: Erasure | None
    mentions: dict[str, int] = Field(description="By state.")
    restricted: bool
    outstanding: list[str] = Field(description="What stands in the way of closing it.")
    callback_pending: bool
    unanswered_access: list[str] = Field(
        description="Her open access requests, whose data this erasure would destroy."
    )


class Taken(BaseModel):
    """How intake answers."""

    id: str | None = Field(description="Null for a new one in a dry run.")
    created: bool
    subject: str
    type: Type
    regime: Regime
    reference: str | None
    state: State
    received: date
    due: date
    acknowledge_by: date | None
