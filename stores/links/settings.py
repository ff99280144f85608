from typing import Self

from pydantic import ConfigDict, Field, model_validator

from stores.section import Section, Text
from stores.settings import IdentifierType, Timeout
from stores.sql.settings import DatabaseUrl


class LinkSettings(Section):
    """A row that has a `from` value gives the person each of its `to` values."""

    model_config = ConfigDict(serialize_by_alias=True)

    url: DatabaseUrl
    table: Text
    tenants: list[Text] = Field(min_length=1)
    tenant: Text | None = None  # the column that tells tenants apart
    from_: dict[IdentifierType, Text] = Field(alias="from", min_length=1)  # columns, by type
    to: dict[IdentifierType, Text] = Field(min_length=1)
    timeout_seconds: Timeout = 30  # for each look-up
    pause_seconds: float = Field(30, ge=0, le=3600)  # in which one that hung is not asked

    @property
    def is_sqlite(self) -> bool:
        return self.url.get_secret_value().startswith("sqlite")

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        # Otherwise one tenant's address would lead to the other's user.
        if len(set(self.tenants)) > 1 and not self.tenant:
            raise ValueError("a link without a tenant column must list exactly one tenant")
        if self.to.items() <= self.from_.items():
            raise ValueError("to: must name a type or a column that from does not")
        return self
