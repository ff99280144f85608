"""Looks for jobs that nothing woke: those that time brings, or that a dead process, a restore or
an older release left. On SQLite it starts them, and on PostgreSQL it queues them."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import structlog
from cachetools import TTLCache

from control.app.workers.runner import FAILED, SHUTDOWN_SECONDS, Runner
from control.base import locks
from control.base.errors import Problem
from control.base.logs import log_failure
from control.core import queue
from control.core.jobs import Job
from control.core.migrations.upgrade import NEWER, require_current
from control.core.warden import Warden

POLL_SECONDS = 1.0
BREATH_SECONDS = 0.05  # between jobs, so that a command that waits for its turn gets it


@contextmanager
def working(warden: Warden, work_waits: threading.Event) -> Iterator[None]:
    runner = Runner(warden, work_waits)
    with ExitStack() as running:
        if not warden.data.is_sqlite:
            from control.app.workers.listening import listening  # loads Procrastinate

            running.enter_context(listening(runner))
        looker = threading.Thread(target=_look, args=(runner, work_waits), name="jobs", daemon=True)
        looker.start()
        running.callback(looker.join, SHUTDOWN_SECONDS)
        running.callback(runner.stop)
        yield


def _look(runner: Runner, work_waits: threading.Event) -> None:
    tried = TTLCache[str, bool](10_000, POLL_SECONDS)  # or one that cannot finish would spin
    while not runner.stopping.is_set():
        work_waits.clear()
        try:
            if _is_outdated(runner.warden):
                runner.stopping.set()
                return
            found = [(task, job) for task, job in runner.next_in_line() if job.id not in tried]
            tried.update({job.id: True for _, job in found})
            if found:
                _hand_over(runner, found)
        except Exception as error:
            log_failure(FAILED, error)
        runner.stopping.wait(BREATH_SECONDS)
        if not runner.stopping.is_set():
            work_waits.wait(POLL_SECONDS)


def _is_outdated(warden: Warden) -> bool:
    try:
        require_current(warden.data, "data")
        require_current(warden.key_store.database, "keys")
    except Problem as problem:
        if problem.code != NEWER:
            raise
        structlog.get_logger().error("all work is refused", cause=problem.detail)
        return True
    return False


def _hand_over(runner: Runner, found: list[tuple[queue.Task, Job]]) -> None:
    data = runner.warden.data
    if data.is_sqlite:
        for task, job in found:
            runner.start(task, job)
        return
    taken = locks.taken(data)
    with data.write() as connection:
        queued = queue.queued(connection)
        for task, job in found:
            if job.id not in queued and locks.key_of(job.lock) not in taken:
                queue.wake(connection, task, job.id)
