from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from control.base.inputs import Identifier, Input, Name
from control.recovery.snapshots.diff import Change
from control.rules.switches.schemas import StoreMove
from control.rules.switches.sources import SOURCE_SCOPES, Domain

Kind = Literal["manual", "scheduled", "incident", "rollback", "working"]
Outcome = Literal["removed", "restored", "kept", "conflict"]
# Why a record is not simply as it was. `refused` comes from the store, as the rollback is applied.
Reason = Literal[
    "other_source",
    "changed_later",
    "held",
    "killed",
    "withdrawn",
    "restricted",
    "oversized",
    "refused",
]


class StoreSnapshot(BaseModel):
    id: str
    store: str
    name: str | None
    kind: Kind
    records: int
    unowned: int = Field(description="Records about nobody, which no person's erasure reaches.")
    oversized: int = Field(description="Records that are known to exist, but cannot be restored.")
    created_at: datetime
    expires_at: datetime | None


class StoreRecord(BaseModel):
    id: str = Field(description="The store's own id. An auditor gets a keyed hash of it.")
    subject: str | None = None
    source: str | None = None


class StoreDifference(StoreRecord):
    change: Change
    diff: str | None = Field(None, description="With `text=true`: the text's change, as git's.")


class Undoing(Input):
    """What a rollback undoes."""

    to: Name | None = Field(
        None, description="A snapshot. Alone, the store returns to it; else it is where to start."
    )
    through: Name | None = Field(
        None, description="A later snapshot. Undo only what changed up to it, and keep the rest."
    )
    source: Identifier | None = Field(None, description="Undo only this source's records.")
    source_domain: Domain | None = None
    source_prefix: Identifier | None = None
    incident: Name | None = Field(
        None, description="Its report names the rollback. Its source counts unless one is given."
    )

    @property
    def origin(self) -> tuple[str, str] | None:
        """The scope and the target."""
        return next(iter(self._origins().items()), None)

    def _origins(self) -> dict[str, str]:
        return self.model_dump(include=set(SOURCE_SCOPES), exclude_none=True)

    @model_validator(mode="after")
    def _is_unambiguous(self) -> Self:
        if len(self._origins()) > 1:
            raise ValueError(f"give at most one of {', '.join(SOURCE_SCOPES)}")
        if self.through and not self.to:
            raise ValueError("through: needs to")
        return self


class StorePlanning(Input):
    dry_run: bool = False
    plan: Name | None = Field(
        None, description="A dry run's `plan`. If its records have changed since, nothing is done."
    )

    @model_validator(mode="after")
    def _plans_or_applies(self) -> Self:
        if self.plan and self.dry_run:
            raise ValueError("give dry_run or plan, not both")
        return self


class NewStoreRollback(Undoing, StorePlanning):
    @property
    def undoing(self) -> Undoing:
        return Undoing(**self.model_dump(include=set(Undoing.model_fields)))


class StoreStep(StoreRecord):
    outcome: Outcome
    reason: Reason | None
    detail: str | None
    diff: str | None = Field(
        description="What the step does to the text. If nothing, the change that it leaves."
    )


class Steps(BaseModel):
    removed: int
    restored: int
    kept: int = Field(description="Records that changed, and are meant to stay as they are.")
    conflicts: int = Field(description="Records that are left for a person to look at.")


class StoreRollback(Steps):
    id: str
    store: str
    dry_run: bool
    plan: str | None = Field(description="Send it back within a day, to apply exactly this.")
    items: list[StoreStep] = Field(description="A plan's first steps, or else the first conflicts.")
    next: str | None = Field(None, description="Pass as `after` to list a plan's other steps.")
    undo: str | None = Field(None, description="A snapshot of the store just before the rollback.")


class PastStoreRollback(Steps):
    id: str
    store: str
    incident: str | None
    created_at: datetime
    finished_at: datetime | None = Field(description="Null, with no counts, if it was cut short.")
    undone_by: str | None


class IncidentStore(BaseModel):
    """What was done in one attached store."""

    store: str
    snapshot: str | None = Field(description="Null if none could be taken, or it has expired.")
    quarantine: StoreMove | None
    rollbacks: list[PastStoreRollback]


class QuarantinedRecord(StoreRecord):
    entry: str = Field(description="Names it in a URL.")
    switch: str
    state: Literal["saved", "moved", "id_taken", "rolled_back"]
    detail: str | None
    text: str | None
    moved_at: datetime
