"""Runs the scans that are waiting: one at a time in each store, where no erasure waits for them."""

from contextlib import suppress
from functools import partial

from sqlalchemy import select

from control.base.errors import Problem
from control.base.locks import Busy, named
from control.base.logs import log_failure
from control.core import subprocess_runner
from control.core.jobs import Job
from control.core.transaction import SYSTEM
from control.core.warden import Warden
from control.recovery.scans import service
from control.recovery.scans.models import scans
from control.recovery.scans.reading import ScanRun
from control.recovery.tenant_store import TenantStore


def run(warden: Warden, tenant: str, store: str, scan_id: str) -> None:
    """Does nothing while another scan of the store is being read, here or in another process."""
    with suppress(Busy), warden.lock(_lock_of(store), wait=0):
        try:
            part = TenantStore(warden, tenant, SYSTEM, store)
            ScanRun(part, scan_id, warden.engines, warden.data).run()
        except Exception as error:
            log_failure("scan failed", error)
            cause = error.code if isinstance(error, Problem) else type(error).__name__
            with warden.write(tenant, SYSTEM) as tx:
                service.finish(tx, store, scan_id, f"memwarden stopped with {cause}", 0)


def waiting(warden: Warden, only: str | None = None) -> list[Job]:
    query = select(*scans.c["tenant_id", "store", "id"]).filter_by(status="running")
    query = query.where(scans.c.store.in_(list(warden.config.settings.stores))).order_by("id")
    with warden.data.read() as connection:
        found = connection.execute(query.filter_by(id=only) if only else query).all()
    return [Job(s.id, _lock_of(s.store), partial(_work, warden, *s), s.store) for s in found]


def _lock_of(store: str) -> str:
    return named("scan", store)


def _work(warden: Warden, tenant: str, store: str, scan_id: str) -> None:
    if warden.config.settings.stores[store].heavy:
        subprocess_runner.run(warden, run, tenant, store, scan_id)
    else:
        run(warden, tenant, store, scan_id)
