"""Runs the scans that are waiting: one at a time in each store, where no erasure waits for them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from multiprocessing import get_context

from filelock import FileLock, Timeout
from sqlalchemy import select

from control.apart import end_with_parent
from control.config import Config
from control.errors import Problem
from control.logs import configure_logging, log_failure
from control.scans import service
from control.scans.models import scans
from control.scans.reading import Reading
from control.transaction import SYSTEM
from control.warden import Warden, open_warden

POLL_SECONDS = 1.0
_FAILED = "scan failed and will be retried"


def run(warden: Warden, tenant: str, store: str, scan_id: str) -> None:
    """Does nothing while another scan of the store is being read, here or in another process."""
    name = f"scan-{sha256(store.encode()).hexdigest()[:16]}.lock"
    with suppress(Timeout), FileLock(warden.config.data_dir / name).acquire(blocking=False):
        try:
            Reading(warden, tenant, store, scan_id).run()
        except Exception as error:
            log_failure("scan failed", error)
            cause = error.code if isinstance(error, Problem) else type(error).__name__
            with warden.write(tenant, SYSTEM) as tx:
                service.finish(tx, store, scan_id, f"memwarden stopped with {cause}", 0)


@contextmanager
def scanning(warden: Warden) -> Iterator[None]:
    """Its workers are daemons that nobody waits for, as a scan that is cut short is resumed."""
    stopping, workers = threading.Event(), dict[str, threading.Thread]()

    def watch() -> None:
        while not stopping.wait(POLL_SECONDS):
            with _logging_failure():
                for tenant, store, scan_id in _waiting(warden):
                    if store not in workers or not workers[store].is_alive():
                        scan = (warden, tenant, store, scan_id)
                        workers[store] = threading.Thread(target=_work, args=scan, daemon=True)
                        workers[store].start()

    threading.Thread(target=watch, name="scans", daemon=True).start()
    try:
        yield
    finally:
        stopping.set()


def _waiting(warden: Warden) -> list[tuple[str, str, str]]:
    query = select(*scans.c["tenant_id", "store", "id"]).filter_by(status="running")
    query = query.where(scans.c.store.in_(list(warden.config.settings.stores)))
    with warden.data.read() as connection:
        return [(r.tenant_id, r.store, r.id) for r in connection.execute(query.order_by("id"))]


def _work(warden: Warden, tenant: str, store: str, scan_id: str) -> None:
    with _logging_failure():
        if warden.config.settings.stores[store].heavy:
            scan = (warden.config, tenant, store, scan_id)
            child = get_context("spawn").Process(target=_work_apart, args=scan, daemon=True)
            child.start()
            child.join()
        else:
            run(warden, tenant, store, scan_id)


def _work_apart(config: Config, tenant: str, store: str, scan_id: str) -> None:
    configure_logging()
    threading.Thread(target=end_with_parent, daemon=True).start()
    with _logging_failure(), open_warden(config) as warden:
        run(warden, tenant, store, scan_id)


@contextmanager
def _logging_failure() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log_failure(_FAILED, error)
