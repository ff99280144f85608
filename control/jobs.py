"""Wakes the work. A job's state is in its own rows, so a worker only has to look for it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import get_context

from filelock import FileLock, Timeout

from control.apart import end_with_parent
from control.config import Config
from control.erasures import runner
from control.errors import Problem
from control.logs import configure_logging, log_failure
from control.warden import Warden, open_warden

# How often a worker looks for what another process left, or what failed.
POLL_SECONDS = 2.0
SHUTDOWN_SECONDS = 10.0
LOCK_WAIT_SECONDS = 120
_FAILED = "job failed and will be retried"


def job_lock(warden: Warden) -> FileLock:
    """One process at a time runs jobs. The system frees the lock of one that is killed."""
    return FileLock(warden.config.data_dir / "jobs.lock")


@contextmanager
def between_erasures(warden: Warden) -> Iterator[None]:
    """So that nothing which an erasure has just removed is kept or put back, and because an
    embedded store can be open only once."""
    try:
        held = job_lock(warden).acquire(timeout=LOCK_WAIT_SECONDS)
    except Timeout:
        detail = "An erasure or other work on the stores is still running."
        raise Problem(503, "store_busy", detail, retry_after=60) from None
    with held:
        yield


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
        if not runner.has_work(warden):
            return
        with job_lock(warden).acquire(blocking=False):
            if not runner.needs_a_heavy_store(warden):
                runner.run_waiting(warden)
                return
        child = get_context("spawn").Process(target=_run_apart, args=[warden.config], daemon=True)
        child.start()
        child.join()
        if child.exitcode:
            raise ChildProcessError
    except Timeout:
        pass  # another process is on it
    except Exception as error:
        log_failure(_FAILED, error)


def _run_apart(config: Config) -> None:
    """The child takes the lock itself, so that the lock lasts exactly as long as the work."""
    configure_logging()
    threading.Thread(target=end_with_parent, daemon=True).start()
    try:
        with open_warden(config) as warden, job_lock(warden):
            runner.run_waiting(warden)
    except Exception as error:
        log_failure(_FAILED, error)
