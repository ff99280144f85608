from datetime import datetime
from typing import Self

from pydantic import BaseModel, Field, field_validator, model_validator

from control.access.principal import OUTSIDE_NAME
from control.base.inputs import Identifier, Input, Label, Name
from control.base.roles import ANY, Role
from policies.rules import SourceKind


class NewToken(Input):
    name: Label = Field(description="Recorded as the writer of what the token writes.")
    role: Role
    banks: list[Name] | None = Field(None, max_length=1000, description='`["*"]` allows any.')
    purposes: list[Name] | None = Field(None, max_length=1000)
    subject: Identifier | None = Field(None, description='`"*"` allows any.')
    source_kinds: list[SourceKind] | None = Field(
        None, max_length=100, description="By default, all but `curated`."
    )

    @field_validator("name")
    @classmethod
    def _passes_for_nobody_else(cls, name: str) -> str:
        if OUTSIDE_NAME.fullmatch(name):
            raise ValueError("has the form of an OIDC or proxy identity's name")
        return name

    @model_validator(mode="after")
    def _scope_fits_the_role(self) -> Self:
        if self.role == "agent":
            if not (self.banks and self.purposes and self.subject):
                raise ValueError("an agent's token needs banks, purposes and subject")
            if ANY in self.purposes:
                raise ValueError("purposes must be listed by name")
        elif (
            self.purposes or self.source_kinds or {*(self.banks or []), self.subject} - {ANY, None}
        ):
            raise ValueError("only an agent's token can be limited; other roles span the tenant")
        return self


class Token(BaseModel):
    id: str
    name: str
    role: Role
    banks: list[str]
    purposes: list[str]
    source_kinds: list[str]
    subject_hash: str | None = Field(description='A keyed hash, or `"*"` for any subject.')
    created_at: datetime
    revoked_at: datetime | None


class IssuedToken(Token):
    token: str = Field(description="Shown this once. Only its hash is kept.")
