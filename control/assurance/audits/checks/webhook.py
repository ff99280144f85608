"""Finds alerts that are not getting through."""

from collections.abc import Iterator
from datetime import timedelta

from sqlalchemy import select

from control.access.webhooks.models import deliveries
from control.assurance.audits.observations import Audit, Observation, Off

PATIENCE = timedelta(minutes=15)


def check(audit: Audit) -> Iterator[Observation]:
    if not audit.webhook:
        raise Off("No webhook is configured.")
    late = select(deliveries.c.failure).filter_by(tenant_id=audit.tenant)
    late = late.where(deliveries.c.created_at < audit.now - PATIENCE).order_by(deliveries.c.id)
    with audit.read() as tx:
        failures = tx.db.scalars(late).all()
    if cause := next(filter(None, failures), None):
        yield Observation(
            "alerts_undelivered",
            "warning",
            f"{len(failures):,} alert(s) have not reached the webhook, which {cause}.",
            "Mend the receiver, or [alerts.webhook]. They are sent again by themselves.",
            amount=len(failures),
        )
