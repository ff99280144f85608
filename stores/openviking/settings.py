from typing import Annotated

from pydantic import Field

from stores.deadline import SLOW_SECONDS
from stores.json_api import Server, ServerUrl
from stores.section import Text
from stores.settings import OneTenantSettings, Timeout


class OpenVikingSettings(OneTenantSettings, Server):
    factory = "stores.openviking.store:OpenVikingStore"

    timeout_seconds: Timeout = SLOW_SECONDS
    url: ServerUrl
    path: Text
    account: Annotated[str, Field(pattern=r"^[\w@-][\w.@-]*$")]
    shared: Annotated[str, Field(pattern=r"^resources/([\w@-][\w.@-]*/)*\{subject\}$")] | None = (
        None
    )
    drop_snapshots: bool = False
