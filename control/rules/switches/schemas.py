from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator

from control.base.inputs import Identifier, Input, Name, Text, Time
from control.base.paging import Ordered
from control.rules.switches.sources import as_domain

Scope = Literal[
    "source", "source_domain", "source_prefix", "writer", "memory", "bank", "tenant_writes"
]
Stores = Annotated[
    list[Name],
    Field(
        max_length=100,
        description="Attached stores out of which to move the source's records until it is lifted. "
        "`*` is every one that maps a source.",
    ),
]


class NewSwitch(Input):
    scope: Scope
    target: Identifier | None = Field(
        None,
        description="A source's id, domain or prefix, a token's name, a memory's id or a bank.",
    )
    reason: Text
    ends_at: Time | None = Field(None, description="When it lifts by itself.")
    quarantine: Stores = Field([])

    @model_validator(mode="after")
    def _target_fits_the_scope(self) -> Self:
        if (self.target is None) != (self.scope == "tenant_writes"):
            raise ValueError("every scope needs a target, except tenant_writes, which takes none")
        if self.scope == "source_domain":
            self.target = as_domain(str(self.target))
        if self.scope == "memory" and "@" in str(self.target):
            raise ValueError("a switch binds a whole memory, so give its id without a revision")
        return self


class SwitchFilter(Ordered):
    in_force: bool = Field(False, description="Only those that are neither lifted nor over.")


class Switch(BaseModel):
    id: str
    scope: Scope | Literal["revisions", "suspects"] = Field(
        description="Only an incident throws `revisions` and `suspects`."
    )
    target: str | None
    reason: str = Field(description="Like `target`, `<REMOVED>` if it was about an erased person.")
    created_by: str
    created_at: datetime = Field(description="It holds for every request from then on.")
    ends_at: datetime | None
    lifted_at: datetime | None


class StoreMove(BaseModel):
    store: str
    done: bool = Field(description="False if the store was not read through. The sweep retries.")
    moved: int
    failed: int = Field(description="Matching records that are still in the store.")
    quarantined: int = Field(description="Records that are in quarantine under this switch now.")
    detail: str | None = Field(description="Why a record has not left, or has not gone back.")


class StillOut(BaseModel):
    id: str
    still_out: int = Field(description="Records that have not gone back into their stores.")
    quarantine: list[StoreMove]


class ThrownSwitch(Switch):
    matches: int = Field(
        description="How many revisions it names directly. Zero may mean a mistyped target."
    )
    binds: Literal["governed"] = "governed"
    unbound_stores: list[str] = Field(
        [], description="Attached stores, which agents can still read and write directly."
    )
    quarantine: list[StoreMove] = Field([], description="What it moved out of each store.")
