"""The config's `[index]` block. Importing it loads no client."""

from typing import Literal, Self

from pydantic import Field, SecretStr, model_validator
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from control.base.inputs import Name
from control.core.settings.embedding import EmbedderSettings
from stores.section import Section

_SCHEMES = {"milvus": ("http://", "https://"), "pgvector": ("postgresql://",)}


class RegulatedTenant(Section):
    isolation: Literal["collection", "database"] = "collection"
    password: SecretStr | None = None  # of the Milvus user that memwarden makes for the tenant


class IndexSettings(Section):
    kind: Literal["milvus", "pgvector"]
    url: SecretStr
    token: SecretStr | None = None
    # It starts every name, and a Milvus user's name has at most 32 characters.
    prefix: str = Field("memwarden", pattern=r"^[a-z][a-z0-9_]{0,14}$")
    regulated: dict[Name, RegulatedTenant] = Field(default_factory=dict)
    purge: bool = True
    candidates: int = Field(100, ge=1, le=1000)
    timeout_seconds: float = Field(5, gt=0, le=600)
    retry_seconds: float = Field(10, ge=0, le=3600)
    next_embedder: EmbedderSettings | None = None
    backfill_per_second: float = Field(50, ge=1, le=100_000)

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        url = self.url.get_secret_value()
        if not url.startswith(_SCHEMES[self.kind]):
            raise ValueError(f"url: must start with {' or '.join(_SCHEMES[self.kind])}")
        try:
            parts = make_url(url)
        except (ArgumentError, ValueError):
            raise ValueError("url: is not a valid URL") from None
        if self.kind == "milvus" and (parts.username or parts.database):
            raise ValueError("url: must hold neither a login nor a database; use token")
        plain = all(each == RegulatedTenant() for each in self.regulated.values())
        if self.kind == "pgvector" and (self.token or not plain):
            raise ValueError("token, a tenant's password and its own database are for Milvus")
        return self

    def isolation(self, tenant: str) -> str:
        return self.regulated[tenant].isolation if tenant in self.regulated else "shared"
