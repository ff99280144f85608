"""An alert is queued in the transaction that causes it, so neither commits without the other."""

import json
from collections.abc import Mapping
from typing import Any

from sqlalchemy import insert

from control.access.webhooks.models import deliveries
from control.base.ids import new_id
from control.core.settings.webhooks import WebhookSettings
from control.core.transaction import Tx


def add(tx: Tx, webhook: WebhookSettings | None, event: str, data: Mapping[str, Any]) -> None:
    if webhook:
        time = tx.now.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        body = json.dumps({"type": event, "timestamp": time, "tenant": tx.tenant, "data": data})
        row = {"id": new_id("msg"), "tenant_id": tx.tenant, "body": body, "attempts": 0}
        tx.db.execute(insert(deliveries).values(**row, created_at=tx.now, due_at=tx.now))
