from typing import Literal, Self

from pydantic import model_validator

from stores.section import Text
from stores.settings import StoreSettings


class Mem0Settings(StoreSettings):
    heavy = True  # only mem0's own file says whether it is on Milvus
    factory = "stores.mem0.store:Mem0Store"

    config: Text
    histories: list[Text] = []  # noqa: RUF012
    blank_ownerless_history: Literal["never", "deleted", "all"] = "never"
    assume_stopped: bool = False  # as for Chroma

    @model_validator(mode="after")
    def _has_one_tenant(self) -> Self:
        self._require_one_tenant("a tenant field")
        return self
