"""Calls that were turned away, as events. Nobody can fill the disk with them: past a caller's
allowance they are only counted, and all strangers share one allowance."""

import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import select

from control.base.logs import log_failure
from control.core.tenants import tenants
from control.core.transaction import Actor
from control.core.warden import Warden

ALLOWANCE, WINDOW_SECONDS = 20, 300
STRANGER = Actor("anonymous")


@dataclass(frozen=True)
class Denial:
    log: str
    actor: Actor
    status: int
    code: str


class Denials:
    def __init__(self, warden: Warden, clock: Callable[[], float]) -> None:
        self._warden = warden
        self._clock = clock
        self._lock = threading.Lock()
        self._window_ends = clock()
        self._spent: Counter[Actor] = Counter()
        self._unrecorded: Counter[Denial] = Counter()

    def deserves_an_event(self, denial: Denial) -> bool:
        """If not, it has been counted. This costs no query."""
        with self._lock:
            if self._clock() >= self._window_ends:
                self._window_ends = self._clock() + WINDOW_SECONDS
                self._spent.clear()
            self._spent[denial.actor] += 1
            if self._spent[denial.actor] > ALLOWANCE:
                self._unrecorded[denial] += 1
                return False
        return True

    def record(
        self, denial: Denial, operation: str | None, aimed_at: str | None = None, count: int = 1
    ) -> None:
        """A failure changes no answer, and the next flush tries again."""
        action = "access.unauthenticated" if denial.status == 401 else "access.denied"
        facts = {"status": denial.status, "code": denial.code, "operation": operation}
        try:
            log = aimed_at if aimed_at and self._is_tenant(aimed_at) else denial.log
            self._warden.commit(
                log, denial.actor, lambda tx: tx.record(action, **facts, count=count)
            )
        except Exception as error:
            log_failure("denial not recorded yet", error)
            with self._lock:
                self._unrecorded[denial] += count

    def flush(self) -> None:
        with self._lock:
            counted, self._unrecorded = self._unrecorded, Counter()
        for denial, count in counted.items():
            self.record(denial, None, count=count)

    def _is_tenant(self, name: str) -> bool:
        with self._warden.data.read() as connection:
            return connection.scalar(select(tenants.c.id).filter_by(id=name)) is not None
