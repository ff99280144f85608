from datetime import datetime
from typing import Self

from pydantic import BaseModel, Field, model_validator

from control.access.principal import OUTSIDE_NAME
from control.base.inputs import Identifier, Input, Name
from control.base.roles import Role

_PROVIDER = "The NAME of an `[oidc.NAME]` section, or `proxy`."
_IDENTITY = "Its id at the provider: by default, a JWT's `sub`."


class Me(BaseModel):
    name: str = Field(description="As audit events give it.")
    role: Role
    tenant: str | None = Field(description="Null for the installation's admin.")


class IdentityLookup(Input):
    provider: Name = Field(description=_PROVIDER)
    identity: Identifier = Field(description=_IDENTITY)


class Named(BaseModel):
    actor: str = Field(description="Its name in audit events and alerts, and as a writer.")


class NewRevocation(Input):
    provider: Name | None = Field(None, description=_PROVIDER)
    identity: Identifier | None = Field(None, description=_IDENTITY)
    jwt_id: Identifier | None = Field(None, description="The `jti` of one JWT.")
    actor: Name | None = Field(None, description="A name from an audit event or an alert.")

    @model_validator(mode="after")
    def _names_one_target(self) -> Self:
        targets = [*filter(None, (self.identity, self.jwt_id, self.actor))]
        if len(targets) != 1 or bool(self.provider) == bool(self.actor):
            raise ValueError("give a provider with one of identity and jwt_id, or an actor alone")
        if self.actor and not OUTSIDE_NAME.fullmatch(self.actor):
            raise ValueError("actor: is not the name of an OIDC or proxy identity")
        return self


class Revocation(BaseModel):
    id: str
    target: str = Field(description="An actor's name, or `jwt:` and a keyed hash.")
    created_by: str
    created_at: datetime
    lifted_at: datetime | None
