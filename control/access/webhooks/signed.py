"""Posts a message, signed as Standard Webhooks specifies."""

import httpx
from pydantic import HttpUrl, SecretStr
from standardwebhooks import Webhook

from control.base import clock


def post_signed(
    url: HttpUrl, secret: SecretStr, message_id: str, body: str, timeout: float
) -> None:
    """Raises httpx's errors. No redirect is followed, and the answer's body is not read."""
    now = clock.now()
    headers = {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret.get_secret_value()).sign(message_id, now, body),
    }
    with httpx.stream("POST", str(url), content=body, headers=headers, timeout=timeout) as answer:
        answer.raise_for_status()
