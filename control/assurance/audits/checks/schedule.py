"""Finds the times in the schedule that no run served."""

from collections.abc import Iterator
from itertools import islice

from sqlalchemy import select

from control.assurance.audits import ticks
from control.assurance.audits.models import runs
from control.assurance.audits.observations import Audit, Observation, Off
from control.core.settings.audits import OFF

MAX_COUNTED = 1000


def check(audit: Audit) -> Iterator[Observation]:
    settings = audit.settings
    by_the_clock = select(runs.c.id).filter_by(tenant_id=audit.tenant)
    with audit.read() as tx:
        has_ticked = tx.db.scalar(by_the_clock.where(runs.c.tick.is_not(None)).limit(1))
        since = ticks.last_served(tx)
    # Someone who only runs the command by hand has promised no schedule.
    if settings.schedule == OFF or not (has_ticked or "schedule" in settings.model_fields_set):
        raise Off("No schedule is in force.")
    due = list(islice(ticks.between(settings, since, audit.now), MAX_COUNTED + 1)) if since else []
    if missed := due[:-1]:  # this run serves the last
        at_least = "At least " if len(missed) == MAX_COUNTED else ""
        yield Observation(
            "runs_missed",
            "warning",
            f"{at_least}{len(missed):,} scheduled audit(s) did not run, the first at "
            f"{missed[0]:%Y-%m-%d %H:%M} UTC.",
            "Find why no server or cron job ran then, or why an audit took that long.",
            key=missed[0].isoformat(),
            amount=len(missed),
            evidence={"schedule": settings.schedule, "first": missed[0].isoformat()},
        )
