from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator

from control.base.inputs import Input, Label, Name


class KeyChoice(Input):
    provider: Annotated[Name | None, Field(description="A KMS that the config declares.")] = None
    key_id: Annotated[Label | None, Field(description="The tenant's own key there.")] = None

    @model_validator(mode="after")
    def _key_has_a_provider(self) -> Self:
        if self.key_id and not self.provider:
            raise ValueError("key_id needs provider")
        return self


class Destruction(Input):
    confirm: Name = Field(description="The tenant's id, repeated.")


class RetiredKey(BaseModel):
    provider: str
    key_id: str
    brought: bool
    state: Literal["retiring", "kept", "missing", "pending_deletion", "destroyed"]
    retired_at: datetime
    deletion_date: datetime | None


State = Literal[
    "enabled", "disabled", "unavailable", "destroying", "released", "pending_deletion", "destroyed"
]


class KeyStatus(BaseModel):
    tenant: str
    state: State
    detail: str
    deletion_date: datetime | None = Field(description="As the KMS gives it, while pending.")
    provider: str
    key_id: str
    brought: bool = Field(description="memwarden never disables or deletes such a key at its KMS.")
    created_at: datetime
    cache_seconds: float = Field(description="How long a change made at the KMS may go unnoticed.")
    retired: list[RetiredKey] = Field(description="The KMS keys out of use, oldest first.")
