"""What a server does about audits: it keeps the schedule and sends the alerts."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime

from control.access.webhooks import sending
from control.assurance.audits import ticks
from control.base.logs import log_failure
from control.core.warden import Warden

POLL_SECONDS = 1.0
RETRY_SECONDS = 15.0
CATCH_UP_SECONDS = 300
SHUTDOWN_SECONDS = 10.0


@contextmanager
def auditing(warden: Warden) -> Iterator[None]:
    settings = warden.config.settings
    with ExitStack() as running:
        running.enter_context(_ticking(warden))
        if settings.alerts.webhook:
            running.enter_context(_repeating("webhook", sending.send_due, warden))
        yield


@contextmanager
def _ticking(warden: Warden) -> Iterator[None]:
    if (trigger := warden.config.settings.audits.trigger()) is None:
        yield
        return
    from apscheduler.executors.debug import DebugExecutor
    from apscheduler.schedulers.background import BackgroundScheduler

    # A tick only inserts rows, so it runs in the scheduler's own thread, however late.
    clock = BackgroundScheduler(
        timezone=UTC,
        executors={"default": DebugExecutor()},
        job_defaults={"misfire_grace_time": None, "coalesce": True},
    )
    tick = [ticks.open_due_runs, warden]
    clock.add_job(_attempt, trigger, tick)
    # For a tick that fell while no server ran, the database was down, or a run was under way.
    now = datetime.now(UTC)
    clock.add_job(_attempt, "interval", tick, seconds=CATCH_UP_SECONDS, next_run_time=now)
    clock.start()
    try:
        yield
    finally:
        clock.shutdown()


@contextmanager
def _repeating(name: str, work: Callable[[Warden], object], warden: Warden) -> Iterator[None]:
    stopping = threading.Event()

    def repeat() -> None:
        pause = POLL_SECONDS
        while not stopping.wait(pause):
            pause = _attempt(work, warden)

    thread = threading.Thread(target=repeat, name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join(SHUTDOWN_SECONDS)


def _attempt(work: Callable[[Warden], object], warden: Warden) -> float:
    """Gives the pause before the next one."""
    try:
        work(warden)
        return POLL_SECONDS
    except Exception as error:
        log_failure("job failed and will be retried", error)
        return RETRY_SECONDS
