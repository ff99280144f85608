"""A server's part in erasures. Whichever case wakes it, it runs all that wait."""

import threading
from functools import partial
from multiprocessing import get_context

from control.base.logs import configure_logging, log_failure
from control.core.jobs import JOB_LOCK, Job, job_lock
from control.core.settings.config import Config
from control.core.subprocess_runner import end_with_parent
from control.core.warden import Warden, open_warden
from control.erasures.cases import runner


def waiting(warden: Warden, only: str | None = None) -> list[Job]:
    first = next(runner.due(warden, only), None)
    return [Job(first, JOB_LOCK, partial(_run, warden))] if first else []


def _run(warden: Warden) -> None:
    with job_lock(warden, wait=0):
        if not runner.needs_a_heavy_store(warden):
            runner.run_waiting(warden)
            return
    child = get_context("spawn").Process(target=_run_apart, args=[warden.config], daemon=True)
    child.start()
    child.join()
    if child.exitcode:
        raise ChildProcessError


def _run_apart(config: Config) -> None:
    """The child takes the lock itself, so that the lock lasts exactly as long as the work."""
    configure_logging()
    threading.Thread(target=end_with_parent, daemon=True).start()
    try:
        with open_warden(config) as warden, job_lock(warden):
            runner.run_waiting(warden)
    except Exception as error:
        log_failure("job failed and will be retried", error)
        raise SystemExit(1) from None  # so that the next try waits
