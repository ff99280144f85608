"""What is read from the database at each scrape, and so is the same from every process."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import get_args

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import Connection, func, or_, select
from sqlalchemy.exc import DBAPIError

from control.assurance.audits.models import findings, runs
from control.assurance.audits.schemas import Severity
from control.base import clock
from control.base.db import Database
from control.base.logs import log_failure
from control.core.settings.config import LEDGER
from control.core.tenants import tenants
from control.privacy.request_state.models import requests
from control.privacy.request_state.overdue import is_overdue_on
from control.rules.external_locations.service import KINDS as OUTSIDE
from control.rules.fences.models import erasures, fences, steps
from erase.verdict import State, Status


class Standing(Collector):
    def __init__(self, data: Database) -> None:
        self._data = data

    def collect(self) -> list[GaugeMetricFamily]:
        """If the database fails, its gauges are left out: a zero would say that all is well."""
        try:
            with self._data.read() as db:
                gauges = list(_read(db, clock.now()))
        except DBAPIError as error:
            log_failure("metrics could not be read", error)
            gauges = []
        return [*gauges, _gauge("database_up", "Whether the database answered.", bool(gauges))]


def _read(db: Connection, now: datetime) -> Iterator[GaugeMetricFamily]:
    overdue = select(func.count()).select_from(requests).where(is_overdue_on(now.date()))
    yield _gauge("overdue_requests", "Privacy requests past a deadline.", db.scalar(overdue))
    yield _gauge(
        "clean_audit_age_seconds",
        "The longest that any tenant has gone without a clean run of every check.",
        (now - (_least_recently_clean(db) or now)).total_seconds(),
    )
    # The next run resolves such a finding, perhaps before any scrape has seen it.
    is_news = or_(findings.c.state == "open", findings.c.first_seen_at > now - timedelta(1))
    returned = select(func.sum(findings.c.amount)).filter_by(kind="data_came_back").where(is_news)
    yield _gauge("returned_records", "Erased records that came back.", db.scalar(returned))
    yield _open_findings(db)
    yield _unchecked_steps(db)


def _unchecked_steps(db: Connection) -> GaugeMetricFamily:
    """From the rows, since the process that met the silent store may have been a child."""
    stands = erasures.c.whole_tenant | erasures.c.id.in_(select(fences.c.erasure_id))
    query = select(steps.c.store, func.count()).join_from(steps, erasures)
    query = query.where(stands, erasures.c.status == Status.INCOMPLETE)
    query = query.where(steps.c.state == State.UNCHECKED, steps.c.kind.not_in(OUTSIDE))
    meaning = "Erasures that ended without a store having been checked."
    gauge = GaugeMetricFamily("memwarden_unchecked_erasures", meaning, labels=["store"])
    counts = dict(db.execute(query.group_by(steps.c.store)).all())
    for store, count in {LEDGER: 0, **counts}.items():
        gauge.add_metric([store], count)
    return gauge


def _least_recently_clean(db: Connection) -> datetime | None:
    clean = select(func.max(runs.c.finished_at)).filter_by(status="clean", wanted="")
    latest = clean.where(runs.c.tenant_id == tenants.c.id).scalar_subquery()
    since = func.min(func.coalesce(latest, tenants.c.created_at))
    return db.scalar(select(since).select_from(tenants))  # type: ignore[no-any-return]


def _open_findings(db: Connection) -> GaugeMetricFamily:
    query = select(findings.c.severity, func.count()).filter_by(state="open")
    counts = dict(db.execute(query.group_by("severity")).all())
    gauge = GaugeMetricFamily(
        "memwarden_open_findings", "Audit findings that nobody has handled.", labels=["severity"]
    )
    for severity in get_args(Severity):
        gauge.add_metric([severity], counts.get(severity, 0))
    return gauge


def _gauge(name: str, meaning: str, value: float | None) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"memwarden_{name}", meaning, float(value or 0))
