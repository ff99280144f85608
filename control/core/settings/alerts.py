from pydantic import Field

from control.core.settings.webhooks import WebhookSettings
from stores.section import Section

MAX_THRESHOLD = 100_000


class AlertSettings(Section):
    """How many of each, within the window, raise an alert, and where alerts are sent."""

    window_seconds: int = Field(60, ge=1, le=86_400)
    refusals: int = Field(100, ge=1, le=MAX_THRESHOLD)
    subjects: int = Field(1000, ge=1, le=MAX_THRESHOLD)
    quarantined: int = Field(50, ge=1, le=MAX_THRESHOLD)
    webhook: WebhookSettings | None = None
