"""The config's `[request_hooks.NAME]` blocks."""

import re
from typing import Annotated

from pydantic import AfterValidator, HttpUrl, SecretStr

from control.inputs import Name
from stores.settings import Section

HOOKS = "/v1/request-hooks"


def _is_strong(secret: SecretStr) -> SecretStr:
    base64 = r"(whsec_)?(?:[A-Za-z0-9+/]{4}){8,}(?:[A-Za-z0-9+/]{2,3}={0,2})?"
    if not re.fullmatch(base64, secret.get_secret_value()):
        raise ValueError("must be 24 or more random bytes in base64: openssl rand -base64 32")
    return secret


class HookSettings(Section):
    tenant: Name
    secret: Annotated[SecretStr, AfterValidator(_is_strong)]
    callback_url: HttpUrl | None = None
    verifies_identity: bool = False


def _each_its_own_secret(hooks: dict[str, HookSettings]) -> dict[str, HookSettings]:
    secrets = {each.secret.get_secret_value().removeprefix("whsec_") for each in hooks.values()}
    if len(secrets) < len(hooks):
        raise ValueError("each needs its own secret, or a message to one is good for another")
    return hooks


RequestHooks = Annotated[dict[Name, HookSettings], AfterValidator(_each_its_own_secret)]
