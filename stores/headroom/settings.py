from typing import Self

from pydantic import model_validator

from stores.section import Text
from stores.settings import StoreSettings


class HeadroomSettings(StoreSettings):
    factory = "stores.headroom.store:HeadroomStore"

    path: Text
    logs: list[Text] = []  # noqa: RUF012
    clear_caches: bool = False

    @model_validator(mode="after")
    def _has_one_tenant(self) -> Self:
        self._require_one_tenant("tenants of its own")
        return self
