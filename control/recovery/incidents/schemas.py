from datetime import datetime
from typing import Self

from pydantic import BaseModel, Field, model_validator

from control.base.inputs import Label, Text, Time
from control.memory.ledger.recall_window import RecallWindow
from control.recovery.rollbacks.schemas import Judgement, Planning
from control.recovery.snapshots.service import Snapshot
from control.recovery.store_snapshots.schemas import IncidentStore
from control.recovery.taint.origin import Origin
from control.recovery.taint.radius import RadiusCounts
from control.rules.holds.service import Hold
from control.rules.switches.schemas import Stores, Switch


class NewIncident(Origin):
    memories: list[Label] = Field([], max_length=1000, description="As `id` or `id@3`.")
    reason: Text
    contain: bool = Field(True, description="Throw a switch on the origin, and hide the suspects.")
    ends_at: Time | None = Field(None, description="When those switches lift by themselves.")
    hold_days: int = Field(30, ge=1, le=365, description="How long the evidence is kept.")
    aware_at: Time | None = Field(None, description="When the team learnt of it. By default, now.")
    quarantine: Stores = Field([])

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if len(self.named) + bool(self.memories) != 1:
            raise ValueError(
                "give one of source, source_domain, source_prefix, writer and memories"
            )
        return self


class Incident(BaseModel):
    id: str
    origin: dict[str, str | list[str]]
    reason: str
    opened_by: str
    aware_at: datetime
    opened_at: datetime
    closed_at: datetime | None
    switch: Switch | None = Field(description="On the origin. It stays on until it is lifted.")
    suspects_switch: Switch | None = Field(
        description="Hides the suspected writes, and refuses more under the tainted trace ids."
    )
    hold: Hold


class OpenedIncident(Incident):
    counts: RadiusCounts
    window: RecallWindow
    writes_outside_window: int = Field(description="Unless it is 0, suspects may be left unhidden.")
    snapshots: list[Snapshot] = Field(description="Of the tainted banks, or of all if none is.")
    unbound_stores: list[str] = Field(
        description="Attached stores, which agents can still read and write directly."
    )
    stores: list[IncidentStore] = Field([], description="What was done in attached stores.")


class IncidentRollback(Judgement, Planning):
    suspected: bool = Field(True, description="Also undo what was written in tainted turns.")
