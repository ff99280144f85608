from pathlib import Path
from typing import Annotated

from pydantic import Field

from stores.addresses import (
    is_url,
    quick,
    split_login,
)
from stores.contract import StoreError
from stores.deadline import SLOW_SECONDS
from stores.json_api import Server, ServerUrl, greeting
from stores.section import Text
from stores.settings import OneTenantSettings, Proposal, Skipped, Timeout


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

    @classmethod
    @quick
    def recognises(cls, address: str, base: Path) -> bool:
        if is_url(address):
            return {"healthy", "version", "auth_mode"} <= set(greeting(address, "health").json())
        return bool(_accounts(base / address))

    @classmethod
    def propose(cls, address: str, base: Path) -> list[Proposal]:
        """No address has both of the things that a block needs."""
        start = "add a block of the kind openviking with"
        if is_url(address):
            needs = "its storage.workspace as path, an account, and the api_key of an admin of that"
            return [Skipped("OpenViking", f'{start} url = "{split_login(address)[0]}", {needs}')]
        if not (accounts := _accounts(base / address)):
            raise StoreError("the folder is not a workspace of OpenViking's")
        needs = "the url of its server, and the api_key of an admin of that account"
        return [
            Skipped(f"account {each}", f'{start} path = "{address}", account = "{each}", {needs}')
            for each in accounts
        ]


def _accounts(workspace: Path) -> list[str]:
    return sorted(each.parts[-3] for each in workspace.glob("viking/*/_system/users.json"))
