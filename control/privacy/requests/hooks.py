"""Takes requests from a privacy tool, and tells it when they are closed. Both ways are signed as
Standard Webhooks. The one address that is ever called is in the config file.

A message is good for five minutes. It must name its reference, so that even within them a replay
only finds the case that the first one made.
"""

import json
from collections.abc import Mapping
from datetime import timedelta

import httpx
import structlog
from pydantic import Field, ValidationError
from sqlalchemy import select, update
from standardwebhooks import Webhook, WebhookVerificationError

from control.access.webhooks.signed import post_signed
from control.base.errors import describe, invalid, unauthenticated
from control.base.inputs import Label
from control.base.rows import fetch
from control.core import journalled
from control.core.settings.request_hooks import HookSettings
from control.core.transaction import SYSTEM, Actor
from control.core.warden import Warden
from control.privacy.request_state import cases
from control.privacy.request_state.models import PrivacyRequestRow, requests
from control.privacy.request_state.schemas import Asked, NewIdentityCheck, NewRequest, Record, Taken
from control.privacy.requests import intake

TIMEOUT_SECONDS = 10
FIRST_PAUSE, LONGEST_PAUSE = timedelta(minutes=1), timedelta(hours=6)


class Delivery(Asked):
    reference: Label = Field(description="The sender's id for it.")


def receive(warden: Warden, name: str, body: bytes, headers: Mapping[str, str]) -> Taken:
    hook = warden.config.settings.request_hooks.get(name)
    refusal = unauthenticated("The signature is wrong, or its time is over five minutes off.")
    if hook is None:
        raise refusal
    try:
        Webhook(hook.secret.get_secret_value()).verify(body, dict(headers), json_parse=False)
    except WebhookVerificationError:
        raise refusal from None
    try:
        asked = Delivery.model_validate_json(body)
    except ValidationError as error:
        raise invalid(describe(error.errors())) from None
    identity = NewIdentityCheck(method="upstream") if hook.verifies_identity else None
    with warden.write(hook.tenant, Actor(f"hook:{name}")) as tx:
        request = NewRequest.model_construct(**dict(asked), channel="webhook", identity=identity)
        reports_to = name if hook.callback_url else None
        return intake.take_one(tx, warden.config.settings, request, reports_to)


def call_back(warden: Warden, tenant: str) -> None:
    """Report the closings that are due. A hook that fails gets no more of them this time."""
    for name, hook in warden.config.settings.request_hooks.items():
        while hook.tenant == tenant and hook.callback_url and _report_one(warden, name, hook):
            pass


def _report_one(warden: Warden, name: str, hook: HookSettings) -> bool:
    with warden.write(hook.tenant, SYSTEM) as tx:
        due = select(requests).filter_by(tenant_id=tx.tenant, hook=name)
        due = due.where(requests.c.callback_at <= tx.now).order_by(requests.c.callback_at)
        if (row := fetch(tx.db, PrivacyRequestRow, due.limit(1)).first()) is None:
            return False
        # Counted as failed beforehand, so that neither a crash nor a second process loses it.
        pause = min(FIRST_PAUSE * 2 ** min(row.callback_failures, 10), LONGEST_PAUSE)
        later = {"callback_at": tx.now + pause, "callback_failures": row.callback_failures + 1}
        this = update(requests).filter_by(id=row.id)
        journalled.execute(tx, this.values(later))
        record = cases.record_of(tx, row)
    try:
        _post(hook, record)
    except httpx.HTTPError as error:
        cause = type(error).__name__
        structlog.get_logger().warning("callback failed", request=row.id, hook=name, cause=cause)
        return False
    with warden.write(hook.tenant, SYSTEM) as tx:
        journalled.execute(tx, this.values(callback_at=None, callback_failures=0))
        tx.record("request.reported", id=row.id, hook=name)
    return True


def _post(hook: HookSettings, record: Record) -> None:
    assert record.closing is not None
    assert hook.callback_url is not None
    data = record.model_dump(mode="json", include={"id", "reference", "type", "erasure_id"})
    data |= record.closing.model_dump(include={"outcome", "ground", "outstanding"})
    event = {"type": "request.closed", "timestamp": record.closing.at.isoformat(), "data": data}
    post_signed(
        hook.callback_url, hook.secret, f"{record.id}_closed", json.dumps(event), TIMEOUT_SECONDS
    )
