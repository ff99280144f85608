"""Wakes the work. A job's state is in its own rows, so a worker only has to look for it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from control.erasures import runner
from control.logs import log_failure
from control.warden import Warden

# How often a worker looks for what another process left, or what failed.
POLL_SECONDS = 2.0
SHUTDOWN_SECONDS = 10.0


def job_lock(warden: Warden) -> FileLock:
    """One process at a time runs jobs. The system frees the lock of one that is killed."""
    return FileLock(warden.config.data_dir / "jobs.lock")


@contextmanager
def working(warden: Warden, work_waits: threading.Event) -> Iterator[None]:
    stopping = threading.Event()

    def work() -> None:
        while not stopping.is_set():
            work_waits.clear()
            _run_once(warden)
            work_waits.wait(POLL_SECONDS)

    # A daemon, because a job that is cut short is safe to resume.
    worker = threading.Thread(target=work, name="jobs", daemon=True)
    worker.start()
    try:
        yield
    finally:
        stopping.set()
        work_waits.set()
        worker.join(SHUTDOWN_SECONDS)


def _run_once(warden: Warden) -> None:
    try:
        if runner.has_work(warden):
            with suppress(Timeout), job_lock(warden).acquire(blocking=False):
                runner.run_waiting(warden)
    except Exception as error:
        log_failure("job failed and will be retried", error)
