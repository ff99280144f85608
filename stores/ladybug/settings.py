from importlib.util import find_spec
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from stores.contract import Store, StoreError
from stores.guessing import located
from stores.mapped import MappedSettings
from stores.settings import Proposal, Section, Text

DEFAULT_MEMORY_MB = 256


class OwnerFields(Section):
    subject: Text
    tenant: Text | None = None
    text: Text | None = None


class LadybugSettings(MappedSettings):
    heavy = True

    path: Text
    table: Text
    entities: list[Text] = Field(default=[])  # node tables whose nodes go once they are orphaned
    edges: list[Text] = Field(default=[])  # relationship tables whose rows have an owner
    owners: dict[Text, OwnerFields] = Field(default={})  # where those differ from `fields`
    memory_mb: int = Field(default=DEFAULT_MEMORY_MB, ge=64)

    @property
    def maps_source(self) -> bool:
        return super().maps_source and not self.edges  # `owners` maps no source

    @model_validator(mode="after")
    def _owners_are_of_listed_tables(self) -> Self:
        for table, owner in self.owners.items():
            if table == self.table or table not in (*self.entities, *self.edges):
                raise ValueError("owners may only name other tables from entities or edges")
            if owner.tenant is None:
                self._require_one_tenant(f"a tenant field for {table}")
        return self

    def connector(self, base: Path) -> Store:
        _require_client()
        from stores.ladybug.store import LadybugStore

        return LadybugStore((base / self.path).resolve(), self)

    @classmethod
    def propose(cls, address: str, base: Path) -> list[Proposal]:
        _require_client()
        from stores.ladybug.proposal import propose

        return located({"path": address}, propose((base / address).resolve()))


def _require_client() -> None:
    if not find_spec("ladybug"):
        raise StoreError("this store needs the extra: pip install 'memwarden[ladybug]'")
