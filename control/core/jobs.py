"""What a job is, and the lock on the stores. `control.app.workers` runs the jobs."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import NamedTuple

from control.base.errors import Problem
from control.base.locks import Busy
from control.core.warden import Warden

JOB_LOCK = "jobs"
LOCK_WAIT_SECONDS = 120


class Job(NamedTuple):
    """Work that its own rows say is waiting."""

    id: str
    lock: str  # which `run` takes
    run: Callable[[], object]  # raises `Busy` if it cannot have that at once


def job_lock(warden: Warden, wait: float | None = None) -> AbstractContextManager[None]:
    """One process at a time runs erasures, or does other work on the stores."""
    return warden.lock(JOB_LOCK, wait)


@contextmanager
def between_erasures(warden: Warden) -> Iterator[None]:
    """So that nothing which an erasure has just removed is kept or put back, and because an
    embedded store can be open only once."""
    with ExitStack() as held:
        try:
            held.enter_context(job_lock(warden, LOCK_WAIT_SECONDS))
        except Busy:
            detail = "An erasure or other work on the stores is still running."
            raise Problem(503, "store_busy", detail, retry_after=60) from None
        yield
