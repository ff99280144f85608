"""A server's part in erasures. Whichever case wakes it, it runs all that wait."""

from functools import partial

from control.core import subprocess_runner
from control.core.jobs import JOB_LOCK, Job, job_lock
from control.core.warden import Warden
from control.erasures.cases import runner


def waiting(warden: Warden, only: str | None = None) -> list[Job]:
    first = next(runner.due(warden, only), None)
    return [Job(first, JOB_LOCK, partial(_run, warden))] if first else []


def _run(warden: Warden) -> None:
    with job_lock(warden, wait=0):
        if not runner.needs_a_heavy_store(warden):
            runner.run_waiting(warden)
            return
    subprocess_runner.run(warden, _run_in_child)


def _run_in_child(warden: Warden) -> None:
    """The child takes the lock itself, so that the lock lasts exactly as long as the work."""
    with job_lock(warden):
        runner.run_waiting(warden)
