from pathlib import Path
from typing import Literal, Self

from pydantic import model_validator

from stores.contract import Store
from stores.section import Text
from stores.settings import StoreSettings


class Mem0Settings(StoreSettings):
    heavy = True  # only mem0's own file says whether it is on Milvus

    config: Text
    histories: list[Text] = []  # noqa: RUF012
    blank_ownerless_history: Literal["never", "deleted", "all"] = "never"
    assume_stopped: bool = False  # as for Chroma

    @model_validator(mode="after")
    def _has_one_tenant(self) -> Self:
        self._require_one_tenant("a tenant field")
        return self

    def connector(self, base: Path) -> Store:
        from stores.mem0.store import Mem0Store

        return Mem0Store(self, base)
