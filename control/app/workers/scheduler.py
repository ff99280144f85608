"""The server's periodic tasks, on one scheduler. Each runs in a thread of its own."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial

import structlog
from apscheduler.executors.debug import DebugExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger
from sqlalchemy import select

from control.access.http.denials import Denials
from control.access.tenant_keys import lifecycle
from control.access.webhooks import sending
from control.app.sweep import sweep
from control.app.workers.runner import FAILED, SHUTDOWN_SECONDS
from control.assurance.audit_log import archiving
from control.assurance.audits import ticks
from control.assurance.clock_jumps import watching
from control.base.errors import Problem
from control.base.locks import Busy
from control.base.logs import log_failure
from control.core.audit_log.installation import INSTALLATION
from control.core.tenants import tenants
from control.core.transaction import SYSTEM
from control.core.warden import Warden
from control.memory.retention.pruning import prune

CLOCK_SECONDS, WEBHOOK_SECONDS, DENIALS_SECONDS, CATCH_UP_SECONDS = 1, 1, 60, 300
CACHE_SECONDS = 1
REST_SECONDS = 15  # after a failure of a frequent task, which would otherwise fill the log
NOT_ARCHIVED = "archiving failed and will be retried"


@contextmanager
def ticking(warden: Warden, denials: Denials) -> Iterator[None]:
    settings, stopping, tasks = warden.config.settings, threading.Event(), list[_Task]()
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    # A tick only starts a task's thread, so it runs in the scheduler's own, however late.
    scheduler = BackgroundScheduler(
        timezone=UTC,
        executors={"default": DebugExecutor()},
        job_defaults={"misfire_grace_time": None, "coalesce": True},
    )

    def every(seconds: float, task: _Task) -> _Task:
        scheduler.add_job(task.start, _After(seconds), next_run_time=datetime.now(UTC))
        tasks.append(task)
        return task

    every(settings.sweep_seconds, _Task(partial(sweep_all, warden, stopping)))
    every(CACHE_SECONDS, _Task(warden.drop_outdated_caches, REST_SECONDS))
    every(DENIALS_SECONDS, _Task(denials.flush))
    if days := settings.audits.archive and settings.audits.archive.after_days:
        every(settings.sweep_seconds, _Task(partial(archive_all, warden, days, stopping)))
    if settings.alerts.webhook:
        every(WEBHOOK_SECONDS, _Task(partial(sending.send_due, warden), REST_SECONDS))
    if trigger := settings.audits.trigger():
        # For a tick that fell while no server ran, the database was down, or a run was under way.
        audits = every(CATCH_UP_SECONDS, _Task(partial(ticks.open_due_runs, warden)))
        scheduler.add_job(audits.start, trigger)
    scheduler.start()
    watcher = _Task(partial(_watch_the_clock, warden, scheduler, stopping))
    watcher.start()
    try:
        yield
    finally:
        stopping.set()
        watcher.wait()
        scheduler.shutdown()
        for task in tasks:
            task.wait()
        denials.flush()


def _watch_the_clock(
    warden: Warden, scheduler: BackgroundScheduler, stopping: threading.Event
) -> None:
    """Apart from the scheduler, which goes by the system's clock. Once that is set back, the
    scheduler would wait for the time that it had reached."""
    review = _Task(partial(watching.review, warden), REST_SECONDS)
    while not stopping.wait(CLOCK_SECONDS):
        review.start()
        for job in scheduler.get_jobs():
            if job.next_run_time > job.trigger.get_next_fire_time(None, datetime.now(UTC)):
                job.reschedule(job.trigger)
    review.wait()


class _After(BaseTrigger):  # type: ignore[misc]
    """APScheduler's own interval would count through every tick that a jump has skipped."""

    def __init__(self, seconds: float) -> None:
        self._pause = timedelta(seconds=seconds)

    def get_next_fire_time(self, _previous: datetime | None, now: datetime) -> datetime:
        return now + self._pause


class _Task:
    def __init__(self, work: Callable[[], object], rest: float = 0) -> None:
        self._work, self._rest, self._rests_until = work, rest, 0.0
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        """Unless it still runs. As a daemon, because a task that is cut short is safe to repeat."""
        if not (self._thread and self._thread.is_alive()) and time.monotonic() >= self._rests_until:
            self._thread = threading.Thread(target=self._run, daemon=True)
            self._thread.start()

    def wait(self) -> None:
        if self._thread:
            self._thread.join(SHUTDOWN_SECONDS)

    def _run(self) -> None:
        try:
            self._work()
        except Exception as error:
            log_failure(FAILED, error)
            self._rests_until = time.monotonic() + self._rest


def sweep_all(warden: Warden, stopping: threading.Event) -> None:
    """A backlog of recalls gets the time that is left until the next sweep, in turns."""
    deadline = time.monotonic() + warden.config.settings.sweep_seconds
    backlogs = deque[Iterator[int]]()

    def take_turn(pruning: Iterator[int]) -> None:
        with _logging_failure():
            if next(pruning, None) is not None:
                backlogs.append(pruning)

    # Two sweeps at once would be safe, but one of them would be wasted.
    with suppress(Busy), warden.lock("sweep", wait=0):
        with warden.data.read() as connection:
            everyone = connection.scalars(select(tenants.c.id)).all()
        for tenant in everyone:
            if stopping.is_set():
                return
            with _logging_failure():  # one tenant's missing key must not hold up the others
                lifecycle.finish(warden, tenant)
            with _logging_failure():
                if (state := warden.key_store.row(tenant).state) == "enabled":
                    sweep(warden, tenant, SYSTEM)
                # An offboarding leaves the recall log to its retention.
                if state in ("enabled", "wiped"):
                    take_turn(prune(warden, tenant, SYSTEM))
        while backlogs and time.monotonic() < deadline and not stopping.is_set():
            take_turn(backlogs.popleft())


def archive_all(warden: Warden, days: int, stopping: threading.Event) -> None:
    """In turns, so that one long log holds up no other."""
    with warden.data.read() as connection:
        waiting = deque([INSTALLATION, *connection.scalars(select(tenants.c.id))])
    while waiting and not stopping.is_set():
        tenant = waiting.popleft()
        try:
            if archiving.archive_due(warden, tenant, days, stopping.is_set):
                waiting.append(tenant)
        except Problem as problem:  # which says what to mend, and quotes nothing
            structlog.get_logger().error(NOT_ARCHIVED, tenant=tenant, detail=problem.detail)
        except Exception as error:
            log_failure(NOT_ARCHIVED, error)


@contextmanager
def _logging_failure() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log_failure("sweep failed and will be retried", error)
