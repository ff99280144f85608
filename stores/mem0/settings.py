from pathlib import Path
from pkgutil import resolve_name
from typing import Literal, Self

from pydantic import model_validator

from stores.addresses import (
    quick,
)
from stores.section import Section, Text
from stores.settings import Proposal, StoreSettings

_PROPOSAL = "stores.mem0.proposal"  # it imports this module, as the `factory` does


class Vectors(Section):
    """A local vector store, for a mem0 whose configuration is in no file."""

    provider: Literal["qdrant", "chroma"]
    path: Text
    collection: Text = "mem0"


class Mem0Settings(StoreSettings):
    heavy = True  # only mem0's own file says whether it is on Milvus
    factory = "stores.mem0.store:Mem0Store"

    config: Text | None = None
    vectors: Vectors | None = None
    histories: list[Text] = []  # noqa: RUF012
    blank_ownerless_history: Literal["never", "deleted", "all"] = "never"
    assume_stopped: bool = False  # as for Chroma

    @model_validator(mode="after")
    def _has_one_tenant(self) -> Self:
        self._require_one_tenant("a tenant field")
        return self

    @model_validator(mode="after")
    def _says_where_things_are(self) -> Self:
        if bool(self.config) == bool(self.vectors) or (self.vectors and not self.histories):
            raise ValueError("give either config, or vectors and histories")
        return self

    @classmethod
    @quick
    def recognises(cls, address: str, base: Path) -> bool:
        return bool(resolve_name(f"{_PROPOSAL}:recognises")(base / address))

    @classmethod
    def propose(cls, address: str, base: Path) -> list[Proposal]:
        return list(resolve_name(f"{_PROPOSAL}:propose")(address, base))
