"""Posts the alerts that are due. Each goes at least once."""

from datetime import timedelta

import httpx
import structlog
from sqlalchemy import delete, select, update

from control.access.webhooks.models import DeliveryRow, deliveries
from control.access.webhooks.signed import post_signed
from control.base import clock
from control.base.db import Database
from control.base.rows import fetch
from control.core.settings.webhooks import WebhookSettings
from control.core.transaction import SYSTEM
from control.core.warden import Warden

MAX_ATTEMPTS = 20
BACKOFF = 4
LONGEST_PAUSE = timedelta(hours=6)
LEASE = timedelta(minutes=5)  # after which what a dead process was sending is sent again


def send_due(warden: Warden) -> None:
    if (webhook := warden.config.settings.alerts.webhook) is None:
        return
    due = select(deliveries).where(deliveries.c.due_at <= clock.now())
    with warden.data.read() as connection:
        query = due.order_by(deliveries.c.due_at, deliveries.c.id)
        waiting = fetch(connection, DeliveryRow, query).all()
    for delivery in waiting:
        if not _claim(warden.data, delivery):
            continue
        try:
            post_signed(
                webhook.url, webhook.secret, delivery.id, delivery.body, webhook.timeout_seconds
            )
        except httpx.HTTPStatusError as error:
            _settle(warden, webhook, delivery, f"answered HTTP {error.response.status_code}")
        except httpx.HTTPError as error:  # the rest would only wait as long
            _settle(warden, webhook, delivery, f"did not answer ({type(error).__name__})")
            return
        else:
            _settle(warden, webhook, delivery, None)


def _claim(data: Database, delivery: DeliveryRow) -> bool:
    """Of the processes that saw it due, one sends it."""
    now = clock.now()
    unclaimed = update(deliveries).filter_by(id=delivery.id, attempts=delivery.attempts)
    claim = unclaimed.values(attempts=delivery.attempts + 1, due_at=now + LEASE)
    with data.of(delivery.tenant_id).write() as connection:
        return bool(connection.execute(claim).rowcount)


def _settle(
    warden: Warden, webhook: WebhookSettings, delivery: DeliveryRow, failure: str | None
) -> None:
    attempts = delivery.attempts + 1
    if failure:
        structlog.get_logger().warning("alert not delivered", id=delivery.id, cause=failure)
    with warden.write(delivery.tenant_id, SYSTEM) as tx:
        if failure and attempts < MAX_ATTEMPTS:
            pause = webhook.retry_seconds * BACKOFF**delivery.attempts
            due_at = tx.now + timedelta(seconds=min(pause, LONGEST_PAUSE.total_seconds()))
            again = update(deliveries).filter_by(id=delivery.id)
            tx.db.execute(again.values(due_at=due_at, failure=failure))
        else:
            tx.db.execute(delete(deliveries).filter_by(id=delivery.id))
            action = "webhook.abandoned" if failure else "webhook.delivered"
            tx.record(action, id=delivery.id, attempts=attempts)
