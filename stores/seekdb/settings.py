from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any

from pydantic import Field, SecretStr

from stores.addresses import (
    inspecting,
    quick,
)
from stores.mapped import MappedSettings
from stores.section import Text
from stores.settings import Proposal, Reach

_PROPOSAL = "stores.seekdb.proposal"  # it imports this module, as the `factory` does
Pattern = Annotated[str, Field(pattern=r"^[^.]+\..+$")]  # database.collection, with wildcards


class SeekdbSettings(MappedSettings):
    factory = "stores.seekdb.store:SeekdbStore"

    host: Text
    port: int = Field(2881, ge=1, le=65535)
    user: Text = "root"
    password: SecretStr = SecretStr("")
    ca_file: Text | None = None
    collections: list[Pattern] = Field(min_length=1)
    unrelated: list[Pattern] = []  # noqa: RUF012
    purge_recycle_bin: bool = False

    def reaching(self, reach: Reach) -> dict[str, Any] | None:
        if reach.table is None:
            return super().reaching(reach)
        return self._block_elsewhere(reach, "id", collections=[reach.table])

    @classmethod
    @quick
    def recognises(cls, address: str, base: Path) -> bool:
        if not address.startswith("mysql://"):
            return address.startswith("seekdb://")
        resolve_name(f"{_PROPOSAL}:collections_at")(address, base)  # raises on any other server
        return True

    @classmethod
    def propose(cls, address: str, base: Path) -> list[Proposal]:
        with inspecting():
            return list(resolve_name(f"{_PROPOSAL}:propose")(address, base))
