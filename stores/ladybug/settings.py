from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from stores.addresses import quick, sqlite_tables
from stores.guessing import located
from stores.ladybug.magic import MAGIC
from stores.mapped import MappedSettings
from stores.section import Section, Text
from stores.settings import Proposal, Reach

DEFAULT_MEMORY_MB = 256


class OwnerFields(Section):
    subject: Text
    tenant: Text | None = None
    text: Text | None = None


class LadybugSettings(MappedSettings):
    heavy = True
    factory = "stores.ladybug.store:LadybugStore"
    extra = "ladybug", "this store needs the extra: pip install 'memwarden[ladybug]'"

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

    def reaching(self, reach: Reach) -> dict[str, Any] | None:
        if reach.table is None:  # but perhaps not in `table`
            return super().reaching(reach) if reach.id_field == self.fields.id else None
        if reach.id_field:
            alone = {"table": reach.table, "entities": None, "edges": None, "owners": None}
            return self._block_elsewhere(reach, reach.id_field, **alone)
        # Edges have no key, and are erased only beside a table of nodes.
        if reach.layout != self.layout or (len(set(self.tenants)) > 1 and not reach.tenant_field):
            return None
        owner = OwnerFields(subject=str(reach.field), tenant=reach.tenant_field)
        owners = {**self.owners, reach.table: owner}
        listed = {name: each.model_dump(exclude_none=True) for name, each in owners.items()}
        return self._block(edges=[*self.edges, reach.table], owners=listed)

    @classmethod
    @quick
    def recognises(cls, address: str, base: Path) -> bool:
        if not (path := base / address).is_file() or sqlite_tables(path):
            return False
        with path.open("rb") as file:
            return file.read(len(MAGIC)) == MAGIC

    @classmethod
    def propose(cls, address: str, base: Path) -> list[Proposal]:
        cls._require_extra()
        from stores.ladybug.proposal import propose

        return located({"path": address}, propose((base / address).resolve(), DEFAULT_MEMORY_MB))
