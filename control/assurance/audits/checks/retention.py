"""Finds content that the sweep should have deleted long ago."""

from collections.abc import Iterator
from datetime import timedelta

from control.assurance.audits.observations import Audit, Observation
from control.core.settings.config import LEDGER
from control.memory.retention import sweep


def check(audit: Audit) -> Iterator[Observation]:
    audit.require_key()
    hours = audit.settings.backlog_hours
    with audit.read() as tx:
        backlog = sweep.backlog(tx, timedelta(hours=hours))
    for cause, count in backlog.items():
        if count:
            yield Observation(
                f"{cause}_backlog",
                "warning",
                f"{count:,} revision(s) whose {cause} ended over {hours:g} hours ago are unswept.",
                "Run `memwarden retention sweep`. A server sweeps by itself; its log says why not.",
                LEDGER,
                amount=count,
                evidence={"hours": hours},
            )
