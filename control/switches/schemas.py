from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from control.inputs import Identifier, Input, Text

Scope = Literal["source", "writer", "memory", "bank", "tenant_writes"]


class NewSwitch(Input):
    scope: Scope
    target: Identifier | None = Field(
        None, description="A source's id, a token's name, a memory's id or a bank."
    )
    reason: Text

    @model_validator(mode="after")
    def _target_fits_the_scope(self) -> Self:
        if (self.target is None) != (self.scope == "tenant_writes"):
            raise ValueError("every scope needs a target, except tenant_writes, which takes none")
        return self


class Switch(BaseModel):
    id: str
    scope: Scope
    target: str | None
    reason: str
    created_by: str
    created_at: datetime
    lifted_at: datetime | None


class ThrownSwitch(Switch):
    matches: int = Field(
        description="How many revisions it names directly. Zero may mean a mistyped target."
    )
    binds: Literal["governed"] = Field(
        "governed", description="Attached stores are read and written as before."
    )
