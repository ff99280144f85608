"""`Record` and `Person` are also stored, so a field that is added needs a default."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from control.base.inputs import Day, Identifier, Input, Label, Tag, Text
from control.base.paging import Ordered
from control.erasures.cases.schemas import Erasure, Exclusions
from control.privacy.request_state.deadlines import Regime
from control.privacy.request_state.models import State
from erase.crosscheck.hits import Hit
from erase.links.showing import Walk
from stores.identifiers import UUID_PATTERN, canonical, name_of

Type = Literal["erase", "access", "restrict"]
Channel = Literal["api", "sheet", "webhook", "email", "form", "phone", "post", "in_person"]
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


class NewAlias(Input):
    type: Tag = Field(
        description="`id`, `email`, `phone`, `name`, or one of the tenant's. Or `subject`, or a "
        "store's `identifier`, for an id that is given only to the stores of that type."
    )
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
    subject: Identifier = Field(description="Or an email address, if a link takes those.")
    type: Type
    regime: Regime
    received: Day | None = Field(None, description="By default today, in UTC.")
    reference: Label | None = Field(None, description="Yours. It is kept, so put no name in it.")
    aliases: list[NewAlias] = Field([], max_length=MAX_ALIASES)


class NewRequest(Asked):
    channel: Channel = "api"
    identity: NewIdentityCheck | None = None


class RequestBatch(Input):
    items: list[Any] = Field(max_length=1000, description="Each as for a single request.")
    dry_run: bool = False


class Notice(Input):
    told: Day | None = Field(None, description="When the person was told. By default today.")


class NewExtension(Notice):
    reason: Text


class Refusal(Input):
    ground: Ground
    reason: Text = Field(description="For the letter.")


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
    is_typed: bool = Field(False, description="It is given only to the stores of its type.")


@dataclass(frozen=True)
class StoreScope:
    """What one store is asked for. Owners are names (see `stores.identifiers`), so it is never
    shown."""

    owners: list[str]
    shared: list[str]
    terms: list[str]


class Typed(BaseModel):
    type: str
    value: str


class Cover(BaseModel):
    owners: list[str] = Field(description="Records under these ids of the type `subject` count.")
    shared: list[str] = Field(description="Records under these go to review.")
    terms: list[str] = Field(description="Other people's records are searched for these.")
    typed_owners: list[Typed] = Field([], description="As `owners`, in stores of other types.")
    typed_shared: list[Typed] = Field([], description="As `shared`, in stores of other types.")
    typed_terms: list[Typed] = Field([], description="As `terms`, only in stores of their type.")

    @property
    def names(self) -> list[str]:
        """The subject comes first."""
        return [*self.owners, *(name_of(each.type, each.value) for each in self.typed_owners)]

    @property
    def shared_names(self) -> list[str]:
        return [*self.shared, *(name_of(each.type, each.value) for each in self.typed_shared)]

    def terms_in(self, id_type: str) -> list[str]:
        """For a store whose owners have this type."""
        given = [*self.terms, *(each.value for each in self.typed_terms if each.type == id_type)]
        usual = list(map(canonical, given))
        unhyphenated = (each.replace("-", "") for each in usual if UUID_PATTERN.fullmatch(each))
        return list(dict.fromkeys([*given, *usual, *unhyphenated]))


class CrossChecked(BaseModel):
    name: str = Field(description="The store's.")
    is_done: bool = Field(description="If not, the store failed, and may hold more.")
    hits: list[Hit]
    spellings: list[str] = Field(description="Other spellings of the ids that the store has.")


class Person(BaseModel):
    """All that is personal, or was typed freely and may be."""

    subject: str
    aliases: list[Alias] = []
    scope: Cover | None = Field(None, description="As it was previewed, or carried out.")
    walk: Walk | None = Field(None, description="The last one. Lists of requests leave it out.")
    exclusions: Exclusions = Exclusions()
    cross_check: list[CrossChecked] = Field(
        [],
        description="What the last preview or export found beyond the stores' mappings. Lists of "
        "requests leave it out. Once an erasure has started, that has the hits.",
    )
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
    derived: int = Field(0, description="About others or nobody, and derived from the subject's.")
    mentions: int = 0
    copies: int = Field(
        0, description="The subject's in snapshots and quarantine of attached stores."
    )
    held: int = Field(
        0, description="Of the subject's own and the derived, those under a hold or a lock."
    )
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
    excluded: int = Field(0, description="Hits that an export left out as someone else's.")
    tasks: list[Task] = []
    closing: Closing | None = None


class Request(Record):
    person: Person | None = Field(
        description="Null for an auditor, and once the subject is forgotten."
    )


class Progress(Request):
    erasure: Erasure | None
    mentions: dict[str, int] = Field(description="By state.")
    restricted: bool
    outstanding: list[str] = Field(description="What stands in the way of closing it.")
    callback_pending: bool
    unanswered_access: list[str] = Field(
        description="The subject's open access requests, whose data this erasure would destroy."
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
