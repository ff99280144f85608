"""The config's `[alerts.webhook]` block."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, HttpUrl, SecretStr

from stores.section import Section


def _is_strong(secret: SecretStr) -> SecretStr:
    base64 = r"(whsec_)?(?:[A-Za-z0-9+/]{4}){8,}(?:[A-Za-z0-9+/]{2,3}={0,2})?"
    if not re.fullmatch(base64, secret.get_secret_value()):
        raise ValueError("must be 24 or more random bytes in base64: openssl rand -base64 32")
    return secret


SigningSecret = Annotated[SecretStr, AfterValidator(_is_strong)]


class WebhookSettings(Section):
    url: HttpUrl
    secret: SigningSecret
    timeout_seconds: float = Field(10, gt=0, le=60)
    retry_seconds: float = Field(5, gt=0, le=3600)  # the first pause; each later one is longer
