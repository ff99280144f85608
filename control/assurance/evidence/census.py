"""Counts a period's erasures and gaps from the log alone, so that anyone can count them again."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

from control.assurance.evidence.layout import Event, Period, receipt_name
from erase.verdict import Status

COLUMNS = ("id", "status_at_end", "status_now", "receipt", "scope", "opened_at", "opened_by")
LOST = "lost"  # a restore took its events from the log, and the key store's journal told of it
_OPENING = ("erasure.opened", "tenant.offboarding")
_RUNNING = (*_OPENING, "erasure.retried", "erasure.resumed", "erasure.attested")
_ENDING = ("erasure.ended", "erasure.stopped")


@dataclass(slots=True)
class CountedErasure:
    id: str
    scope: str
    opened_at: datetime
    opened_by: str
    status_at_end: str = ""
    status_now: str = ""
    moved_in_period: bool = False
    receipts: dict[str, str] = field(default_factory=dict)  # the outcome's hash, by file name

    def row(self) -> list[str]:
        """A receipt is named only while it stands. The first four cells are the ones verified."""
        stands = self.status_now not in (Status.RUNNING, LOST)
        receipt = next(reversed(self.receipts), "") if stands else ""
        opened = [self.scope, self.opened_at.isoformat(), self.opened_by]
        return [self.id, self.status_at_end, self.status_now, receipt, *opened]


class Census:
    def __init__(self, period: Period) -> None:
        self._period = period
        self._cases: dict[str, CountedErasure] = {}
        self._time = self._time_before = period.start  # of the last two transactions
        self.actions: Counter[str] = Counter()  # within the period
        self.gaps: list[Period] = []

    def see(self, event: Event, time: datetime) -> None:
        action, facts = event["action"], event["facts"]
        if time != self._time:
            self._time_before, self._time = self._time, time
        if time in self._period:
            self.actions[action] += 1
        if action == "backup.restored" or (action == "journal.replayed" and facts["entries"]):
            self._note_gap()
        elif action == "erasure.lost":
            self._note_lost(facts["id"], datetime.fromisoformat(facts["opened_at"]))
        elif action in _RUNNING or action in _ENDING:
            self._follow(event, time)

    def erasures(self) -> list[CountedErasure]:
        """Those that moved in the period, and earlier ones that were still not complete."""
        return [
            case
            for case in self._cases.values()
            if case.moved_in_period or case.status_at_end not in ("", Status.COMPLETE)
        ]

    def _follow(self, event: Event, time: datetime) -> None:
        action, facts = event["action"], event["facts"]
        case = self._cases.get(facts["id"])
        if case is None:
            if action not in _OPENING or facts.get("dry_run"):
                return
            scope = "person" if action == "erasure.opened" else "tenant"
            if facts.get("replayed"):  # a restore took the first such event from the log
                time = datetime.fromisoformat(facts["opened_at"])
            case = self._cases[facts["id"]] = CountedErasure(
                facts["id"], scope, time, event["actor"]
            )
        case.status_now = facts["status"] if action in _ENDING else Status.RUNNING
        if time < self._period.end:
            case.status_at_end = case.status_now
        case.moved_in_period |= time in self._period
        if action == "erasure.ended":
            case.receipts[receipt_name(case.id, event["seq"])] = facts["outcome_sha256"]

    def _note_lost(self, erasure_id: str, opened_at: datetime) -> None:
        if opened_at in self._period:
            self._cases[erasure_id] = CountedErasure(
                erasure_id, "person", opened_at, "", LOST, LOST
            )

    def _note_gap(self) -> None:
        """Whatever was logged between the backup's last event and the restore is gone."""
        start, end = max(self._time_before, self._period.start), min(self._time, self._period.end)
        if start < end and (gap := Period(start=start, end=end)) not in self.gaps:
            self.gaps.append(gap)
