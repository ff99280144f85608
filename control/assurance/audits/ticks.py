"""Turns the times in the schedule into runs. Every replica does this, and the first one wins."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta

from sqlalchemy import func, select
from sqlalchemy.exc import IntegrityError

from control.assurance.audits import service
from control.assurance.audits.models import runs
from control.core.settings.audits import AuditSettings
from control.core.tenants import tenants
from control.core.transaction import SYSTEM, Tx
from control.core.warden import Warden


def open_due_runs(warden: Warden) -> None:
    """After a pause, one run stands in for all the ticks that fell in it."""
    settings = warden.config.settings.audits
    with warden.data.read() as connection:
        everyone = connection.scalars(select(tenants.c.id)).all()
    for tenant in everyone:
        with warden.read(tenant) as tx:
            tick = _due(tx, settings)
        if tick:
            with suppress(IntegrityError), warden.write(tenant, SYSTEM) as tx:
                service.open_run(tx, tick=tick)


def between(settings: AuditSettings, start: datetime, end: datetime) -> Iterator[datetime]:
    """The ticks after `start`, up to and with `end`."""
    trigger = settings.trigger()
    while trigger:
        tick = trigger.get_next_fire_time(None, start + timedelta(microseconds=1))
        if tick is None or tick > end:
            return
        yield (start := tick)


def last_served(tx: Tx) -> datetime | None:
    """The time up to which finished runs of every check have covered the schedule."""
    latest = select(func.max(runs.c.started_at), func.max(runs.c.tick))
    latest = latest.filter_by(tenant_id=tx.tenant, wanted="").where(~service.UNFINISHED)
    # A replica whose clock is behind starts a run before its tick.
    return max(filter(None, tx.db.execute(latest).one()), default=None)


def _due(tx: Tx, settings: AuditSettings) -> datetime | None:
    under_way = select(runs.c.id).filter_by(tenant_id=tx.tenant, wanted="")
    if tx.db.execute(under_way.where(service.UNFINISHED)).first():
        return None
    created = select(tenants.c.created_at).filter_by(id=tx.tenant)
    start = last_served(tx) or tx.db.execute(created).scalar_one()
    return next(between(settings, start, tx.now), None)
