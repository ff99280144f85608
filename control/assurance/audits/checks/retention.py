"""Finds content and recalls that the sweep should have deleted long ago."""

from collections.abc import Iterator
from datetime import timedelta

from control.assurance.audits.observations import MAX_EXAMPLES, Audit, Observation
from control.core.settings.config import LEDGER
from control.memory.retention import pruning, schedule, sweep

_SWEEP = "Run `memwarden retention sweep`. A server sweeps by itself; its log says why not."


def check(audit: Audit) -> Iterator[Observation]:
    audit.require_key()
    hours = audit.settings.backlog_hours
    with audit.read() as tx:
        backlog = sweep.backlog(tx, timedelta(hours=hours))
        late, opened = pruning.backlog(tx, timedelta(hours=hours)), pruning.open_incidents(tx)
        spared = pruning.spared_until(tx)
        kept = pruning.older_than(tx, schedule.current(tx)) if opened or spared else 0
    for cause, count in backlog.items():
        if count:
            yield Observation(
                f"{cause}_backlog",
                "warning",
                f"{count:,} revision(s) whose {cause} ended over {hours:g} hours ago are unswept.",
                _SWEEP,
                LEDGER,
                amount=count,
                evidence={"hours": hours},
            )
    if late:
        detail = f"{late:,} recall(s) whose retention ended over {hours:g} hours ago are unswept."
        yield Observation(
            "recall_backlog", "warning", detail, _SWEEP, LEDGER, "", late, {"hours": hours}
        )
    if kept:
        why, remedy = "by an open incident", "Close the incidents that are done."
        if spared:
            why = f"until {spared:%Y-%m-%d}, after an upgrade"
            remedy = "To keep them longer, set `recall_days` in the tenant's retention."
        detail = f"{kept:,} recall(s) that are older than `recall_days` are kept {why}."
        evidence = {"incidents": opened[:MAX_EXAMPLES]}
        yield Observation("recalls_kept", "advice", detail, remedy, LEDGER, "", kept, evidence)
