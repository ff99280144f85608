"""The config's `[alerts.webhook]` block."""

from base64 import b64decode
from typing import Annotated

from pydantic import AfterValidator, Field, HttpUrl, SecretStr

from stores.settings import Section

MIN_KEY_BYTES = 24


def _holds_a_key(secret: SecretStr) -> SecretStr:
    try:
        key = b64decode(secret.get_secret_value().removeprefix("whsec_"), validate=True)
    except ValueError:
        key = b""
    if len(key) < MIN_KEY_BYTES:
        raise ValueError(
            f"must be {MIN_KEY_BYTES} bytes or more in base64: openssl rand -base64 32"
        )
    return secret


SigningSecret = Annotated[SecretStr, AfterValidator(_holds_a_key)]


class WebhookSettings(Section):
    url: HttpUrl
    secret: SigningSecret
    timeout_seconds: float = Field(10, gt=0, le=60)
    retry_seconds: float = Field(5, gt=0, le=3600)  # the first pause; each later one is longer
