from typing import Annotated, Self

from pydantic import Field, model_validator

from stores.json_api import Server, ServerUrl
from stores.section import Text
from stores.settings import StoreSettings


class OpenVikingSettings(StoreSettings, Server):
    factory = "stores.openviking.store:OpenVikingStore"

    url: ServerUrl
    path: Text
    account: Annotated[str, Field(pattern=r"^[\w@-][\w.@-]*$")]
    shared: Annotated[str, Field(pattern=r"^resources/([\w@-][\w.@-]*/)*\{subject\}$")] | None = (
        None
    )
    drop_snapshots: bool = False

    @model_validator(mode="after")
    def _has_one_tenant(self) -> Self:
        self._require_one_tenant("tenants of its own")
        return self
