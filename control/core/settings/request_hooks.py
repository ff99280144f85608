"""The config's `[request_hooks.NAME]` blocks."""

from typing import Annotated

from pydantic import AfterValidator, HttpUrl

from control.base.inputs import Name
from control.core.settings.webhooks import SigningSecret
from stores.section import Section

HOOKS = "/v1/request-hooks"


class HookSettings(Section):
    tenant: Name
    secret: SigningSecret
    callback_url: HttpUrl | None = None
    verifies_identity: bool = False


def _each_its_own_secret(hooks: dict[str, HookSettings]) -> dict[str, HookSettings]:
    secrets = {each.secret.get_secret_value().removeprefix("whsec_") for each in hooks.values()}
    if len(secrets) < len(hooks):
        raise ValueError("each needs its own secret, or a message to one is good for another")
    return hooks


RequestHooks = Annotated[dict[Name, HookSettings], AfterValidator(_each_its_own_secret)]
