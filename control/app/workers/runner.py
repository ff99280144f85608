"""The jobs that this process is running, one for each lane."""

import threading
import time
from collections.abc import Callable, Container, Iterator
from concurrent.futures import Future, wait
from itertools import islice
from typing import NamedTuple

from control.assurance.audits import runner as audits
from control.base.locks import Busy, key_of
from control.base.logs import log_failure
from control.core.jobs import Job
from control.core.migrations.upgrade import require_current
from control.core.queue import Task
from control.core.warden import Warden
from control.erasures.cases import job as erasures
from control.recovery.scans import runner as scans

SHUTDOWN_SECONDS = 10.0
BUSY_SECONDS = 1.5  # over the time between two looks for work
FAILED = "job failed and will be retried"


class Kind(NamedTuple):
    waiting: Callable[[Warden, str | None], list[Job]]  # in their order, or only that one
    retry_seconds: int
    at_once: int  # in one process. Each holds a few connections, and perhaps a child process
    waited_for: bool = True  # when the server stops


KINDS: dict[Task, Kind] = {
    "erasure": Kind(erasures.waiting, retry_seconds=2, at_once=6),
    "audit": Kind(audits.waiting, retry_seconds=15, at_once=3),
    "scan": Kind(scans.waiting, retry_seconds=1, at_once=8, waited_for=False),
}


class Runner:
    def __init__(self, warden: Warden, work_waits: threading.Event) -> None:
        self._warden = warden
        self.stopping = threading.Event()
        self._work_waits = work_waits
        self._guard = threading.Lock()
        self._running: dict[tuple[Task, str], Future[bool]] = {}  # by lane
        self._resting_until: dict[str, float] = {}  # by lock, after a failure

    def next_in_line(self, taken: Container[int] = ()) -> Iterator[tuple[Task, Job]]:
        """The first job of each lane that this process is free to take. `taken` has the keys of
        the locks that are known to be held."""
        for task, kind in KINDS.items():
            try:
                jobs = kind.waiting(self._warden, None)
            except Exception as error:  # one kind must not hold up the others
                log_failure(FAILED, error)
                continue
            first: dict[str, Job] = {}
            for job in jobs:
                rests = time.monotonic() < self._resting_until.get(job.lock, 0)
                if not (rests or key_of(job.lock) in taken) and self._has_room(task, job):
                    first.setdefault(job.lane, job)
            yield from ((task, job) for job in islice(first.values(), kind.at_once))

    def find(self, task: Task, job_id: str) -> list[Job]:
        """The queued job, if it still waits. Raises if a newer release has migrated the data."""
        require_current(self._warden.data, "data")
        return KINDS[task].waiting(self._warden, job_id)

    def start(self, task: Task, job: Job) -> Future[bool] | None:
        """The result is false if it failed. A job that must wait its turn is found again later."""
        with self._guard:
            if self.stopping.is_set() or not self._has_room(task, job):
                return None
            result = Future[bool]()
            result.set_running_or_notify_cancel()
            # A daemon, because a job that is cut short is safe to resume.
            threading.Thread(target=self._run, args=(task, job, result), daemon=True).start()
            unfinished = {lane: each for lane, each in self._running.items() if not each.done()}
            self._running = {**unfinished, (task, job.lane): result}
            return result

    def stop(self) -> None:
        with self._guard:
            self.stopping.set()
        self._work_waits.set()
        awaited = [result for (task, _), result in self._running.items() if KINDS[task].waited_for]
        wait(awaited, SHUTDOWN_SECONDS)

    def _has_room(self, task: Task, job: Job) -> bool:
        busy = [
            lane for (its, lane), run in self._running.items() if its == task and not run.done()
        ]
        return job.lane not in busy and len(busy) < KINDS[task].at_once

    def _run(self, task: Task, job: Job, result: Future[bool]) -> None:
        try:
            job.run()
        except Busy:  # so that the next in its lane is tried
            self._resting_until[job.lock] = time.monotonic() + BUSY_SECONDS
            result.set_result(True)
        except Exception as error:
            log_failure(FAILED, error)
            self._resting_until[job.lock] = time.monotonic() + KINDS[task].retry_seconds
        else:
            result.set_result(True)
            self._work_waits.set()
        finally:
            if not result.done():
                result.set_result(False)
