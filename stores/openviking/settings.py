from typing import Annotated

from pydantic import Field

from stores.json_api import Server, ServerUrl
from stores.section import Text
from stores.settings import OneTenantSettings


class OpenVikingSettings(OneTenantSettings, Server):
    factory = "stores.openviking.store:OpenVikingStore"

    url: ServerUrl
    path: Text
    account: Annotated[str, Field(pattern=r"^[\w@-][\w.@-]*$")]
    shared: Annotated[str, Field(pattern=r"^resources/([\w@-][\w.@-]*/)*\{subject\}$")] | None = (
        None
    )
    drop_snapshots: bool = False
