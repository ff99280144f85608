"""Looks for jobs that nothing woke: those that time brings, or that a dead process, a restore or
an older release left. On SQLite it starts them, and on PostgreSQL it queues them."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import structlog
from cachetools import TTLCache

from control.app.workers.runner import FAILED, KINDS, SHUTDOWN_SECONDS, Runner
from control.base import locks
from control.base.db import Database
from control.base.errors import Problem
from control.base.logs import log_failure
from control.core import queue
from control.core.jobs import Job
from control.core.keys.store import KeyStore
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

            concurrency = sum(kind.at_once for kind in KINDS.values())
            running.enter_context(listening(runner, warden.data, concurrency))
        looker = threading.Thread(
            target=_look, args=(warden, runner, work_waits), name="jobs", daemon=True
        )
        looker.start()
        running.callback(looker.join, SHUTDOWN_SECONDS)
        running.callback(runner.stop)
        yield


def _look(warden: Warden, runner: Runner, work_waits: threading.Event) -> None:
    tried = TTLCache[str, bool](10_000, POLL_SECONDS)  # so that a stuck job does not spin
    while not runner.stopping.is_set():
        work_waits.clear()
        try:
            if _is_outdated(warden.data, warden.key_store):
                warden.caches.close()  # or a request might not need the key store
                runner.stopping.set()
                return
            taken = () if warden.data.is_sqlite else locks.taken(warden.data)
            found = [(task, job) for task, job in runner.next_in_line(taken) if job.id not in tried]
            tried.update({job.id: True for _, job in found})
            if found:
                _hand_over(warden.data, runner, found)
        except Exception as error:
            log_failure(FAILED, error)
        runner.stopping.wait(BREATH_SECONDS)
        if not runner.stopping.is_set():
            work_waits.wait(POLL_SECONDS)


def _is_outdated(data: Database, key_store: KeyStore) -> bool:
    try:
        require_current(data, "data")
        require_current(key_store.database, "keys")
    except Problem as problem:
        if problem.code != NEWER:
            raise
        structlog.get_logger().error("all work is refused", cause=problem.detail)
        return True
    return False


def _hand_over(data: Database, runner: Runner, found: list[tuple[queue.Task, Job]]) -> None:
    if data.is_sqlite:
        for task, job in found:
            runner.start(task, job)
        return
    with data.write() as connection:
        queued = queue.queued(connection)
        for task, job in found:
            if job.id not in queued:
                queue.wake(connection, task, job.id)
