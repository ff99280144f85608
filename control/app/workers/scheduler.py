"""The server's periodic tasks, each in a thread of its own. They pause by the monotonic clock, so
none is put off when the system's jumps ahead and returns."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial

from sqlalchemy import select

from control.access.http.denials import Denials
from control.access.tenant_keys import lifecycle
from control.access.webhooks import sending
from control.app.sweep import sweep
from control.app.workers.runner import FAILED, SHUTDOWN_SECONDS
from control.assurance.audits import ticks
from control.assurance.clock_jumps import watching
from control.base import clock
from control.base.locks import Busy
from control.base.logs import log_failure
from control.core.settings.audits import AuditSettings
from control.core.tenants import tenants
from control.core.transaction import SYSTEM
from control.core.warden import Warden

CLOCK_SECONDS, WEBHOOK_SECONDS, DENIALS_SECONDS, CATCH_UP_SECONDS = 1, 1, 60, 300
REST_SECONDS = 15  # after a failure of a frequent task, which would otherwise fill the log


@contextmanager
def ticking(warden: Warden, denials: Denials) -> Iterator[None]:
    settings, stopping, threads = (
        warden.config.settings,
        threading.Event(),
        list[threading.Thread](),
    )

    def every(pause: Callable[[], float], work: Callable[[], object], rest: float = 0) -> None:
        def repeat() -> None:
            while not stopping.is_set():
                try:
                    work()
                except Exception as error:
                    log_failure(FAILED, error)
                    stopping.wait(rest)
                stopping.wait(pause())

        # As a daemon, because a task that is cut short is safe to repeat.
        threads.append(threading.Thread(target=repeat, daemon=True))
        threads[-1].start()

    every(lambda: CLOCK_SECONDS, partial(watching.review, warden), REST_SECONDS)
    every(lambda: settings.sweep_seconds, partial(sweep_all, warden, stopping))
    every(lambda: DENIALS_SECONDS, denials.flush)
    if settings.alerts.webhook:
        every(lambda: WEBHOOK_SECONDS, partial(sending.send_due, warden), REST_SECONDS)
    if settings.audits.trigger():
        every(partial(_until_an_audit, settings.audits), partial(ticks.open_due_runs, warden))
    try:
        yield
    finally:
        stopping.set()
        for thread in threads:
            thread.join(SHUTDOWN_SECONDS)
        denials.flush()


def _until_an_audit(settings: AuditSettings) -> float:
    """Or sooner, for a tick that fell while the database was down or a run was under way."""
    now = clock.now()
    latest = now + timedelta(seconds=CATCH_UP_SECONDS)
    return (next(ticks.between(settings, now, latest), latest) - now).total_seconds()


def sweep_all(warden: Warden, stopping: threading.Event) -> None:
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
                if warden.key_store.row(tenant).state == "enabled":
                    sweep(warden, tenant, SYSTEM)


@contextmanager
def _logging_failure() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log_failure("sweep failed and will be retried", error)
