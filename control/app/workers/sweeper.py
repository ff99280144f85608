"""Sweeps every tenant on a timer, in a thread of its own so that no erasure waits for it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import select

from control.access.tenant_keys import lifecycle
from control.base.locks import Busy
from control.base.logs import log_failure
from control.core.tenants import tenants
from control.core.transaction import SYSTEM
from control.core.warden import Warden
from control.memory.retention.sweep import sweep

SHUTDOWN_SECONDS = 10.0


@contextmanager
def sweeping(warden: Warden) -> Iterator[None]:
    stopping = threading.Event()

    def work() -> None:
        while not stopping.is_set():
            # Two sweeps at once would be safe, but one of them would be wasted.
            with _logging_failure(), suppress(Busy), warden.lock("sweep", wait=0):
                _sweep_all(warden, stopping)
            stopping.wait(warden.config.settings.sweep_seconds)

    sweeper = threading.Thread(target=work, name="sweeper", daemon=True)
    sweeper.start()
    try:
        yield
    finally:
        stopping.set()
        sweeper.join(SHUTDOWN_SECONDS)


def _sweep_all(warden: Warden, stopping: threading.Event) -> None:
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
