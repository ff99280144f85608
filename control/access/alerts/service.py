from datetime import timedelta

import structlog
from sqlalchemy import insert, select, update
from sqlalchemy.exc import SQLAlchemyError

from control.access.alerts.models import alerts
from control.access.alerts.schemas import Alert, AlertFilter
from control.access.watch import Kind, Watch
from control.access.webhooks import outbox
from control.base.errors import not_found
from control.base.ids import new_id
from control.base.logs import log_failure
from control.base.paging import Page, page_of
from control.core.transaction import Tx


def raise_once(
    tx: Tx,
    watch: Watch,
    kind: Kind,
    cause: str,
    memory_id: str | None = None,
    revision: int | None = None,
) -> None:
    """Raise an alert, unless any process raised one for this cause within the window."""
    same = {"tenant_id": tx.tenant, "kind": kind, "cause": cause}
    start = tx.now - timedelta(seconds=watch.window_seconds)
    recent = select(alerts.c.id).filter_by(**same).where(alerts.c.raised_at > start)
    facts = {
        "id": new_id("alr"),
        "kind": kind,
        "cause": cause,
        "memory_id": memory_id,
        "revision": revision,
        "threshold": watch.thresholds[kind],
        "window_seconds": watch.window_seconds,
    }
    row = {**same, **facts, "actor": tx.actor.name, "raised_at": tx.now}
    try:
        with tx.db.begin_nested():  # so that a failure here does not undo the request
            if tx.db.scalar(recent):
                return
            tx.db.execute(insert(alerts), row)
            outbox.add(tx, watch.webhook, "alert.raised", {**facts, "actor": tx.actor.name})
    except SQLAlchemyError as error:
        log_failure("alert not stored", error)
    tx.record("alert.raised", **facts)
    log = structlog.get_logger().bind(tenant=tx.tenant, actor=tx.actor.name, **facts)
    tx.afterwards.append(lambda: log.warning("alert raised"))


def acknowledge(tx: Tx, alert_id: str) -> Alert:
    """Doing it again changes nothing."""
    ours = {"tenant_id": tx.tenant, "id": alert_id}
    still_open = update(alerts).filter_by(**ours, acknowledged_at=None)
    seen = still_open.values(acknowledged_by=tx.actor.name, acknowledged_at=tx.now)
    if tx.db.execute(seen).rowcount:
        tx.record("alert.acknowledged", id=alert_id)
    row = tx.db.execute(select(alerts).filter_by(**ours)).first()
    if row is None:
        raise not_found("alert")
    return Alert(**row._mapping)


def listing(tx: Tx, wanted: AlertFilter) -> Page[Alert]:
    query = select(alerts).filter_by(tenant_id=tx.tenant)
    if wanted.acknowledged is not None:
        is_open = alerts.c.acknowledged_at.is_(None)
        query = query.where(~is_open if wanted.acknowledged else is_open)
    return page_of(tx.db, query, alerts.c.id, wanted, lambda row: Alert(**row._mapping))
