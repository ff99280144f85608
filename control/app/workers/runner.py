"""The jobs that this process is running, one for each lock."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from typing import NamedTuple

from control.assurance.audits import runner as audits
from control.base.locks import Busy
from control.base.logs import log_failure
from control.core.jobs import Job
from control.core.migrations.upgrade import require_current
from control.core.queue import Task
from control.core.warden import Warden
from control.erasures.cases import job as erasures
from control.recovery.scans import runner as scans

SHUTDOWN_SECONDS = 10.0
FAILED = "job failed and will be retried"


class Kind(NamedTuple):
    waiting: Callable[[Warden, str | None], list[Job]]  # in their order, or only that one
    retry_seconds: int
    waited_for: bool = True  # when the server stops


KINDS: dict[Task, Kind] = {
    "erasure": Kind(erasures.waiting, retry_seconds=2),
    "audit": Kind(audits.waiting, retry_seconds=15),
    "scan": Kind(scans.waiting, retry_seconds=1, waited_for=False),
}


class Runner:
    def __init__(self, warden: Warden, work_waits: threading.Event) -> None:
        self._warden = warden
        self.stopping = threading.Event()
        self._work_waits = work_waits
        self._guard = threading.Lock()
        self._latest: dict[str, tuple[Task, Future[bool]]] = {}  # by lock
        self._resting_until: dict[str, float] = {}  # by lock, after a failure

    def next_in_line(self) -> Iterator[tuple[Task, Job]]:
        """The first job that waits for each lock, where this process is free to take it."""
        for task, kind in KINDS.items():
            try:
                first = {job.lock: job for job in reversed(kind.waiting(self._warden, None))}
            except Exception as error:  # one kind must not hold up the others
                log_failure(FAILED, error)
                continue
            for lock, job in first.items():
                if not self._runs(lock) and time.monotonic() >= self._resting_until.get(lock, 0):
                    yield task, job

    def find(self, task: Task, job_id: str) -> list[Job]:
        """The queued job, if it still waits. Raises if a newer release has migrated the data."""
        require_current(self._warden.data, "data")
        return KINDS[task].waiting(self._warden, job_id)

    def start(self, task: Task, job: Job) -> Future[bool] | None:
        """The result is false if it failed. A job that must wait its turn is found again later."""
        with self._guard:
            if self.stopping.is_set() or self._runs(job.lock):
                return None
            result = Future[bool]()
            result.set_running_or_notify_cancel()
            # A daemon, because a job that is cut short is safe to resume.
            threading.Thread(target=self._run, args=(task, job, result), daemon=True).start()
            self._latest[job.lock] = task, result
            return result

    def stop(self) -> None:
        with self._guard:
            self.stopping.set()
        self._work_waits.set()
        awaited = [result for task, result in self._latest.values() if KINDS[task].waited_for]
        wait(awaited, SHUTDOWN_SECONDS)

    def _runs(self, lock: str) -> bool:
        return lock in self._latest and not self._latest[lock][1].done()

    def _run(self, task: Task, job: Job, result: Future[bool]) -> None:
        try:
            job.run()
        except Busy:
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
