"""What a job is, and the locks that jobs take. `control.app.workers` runs the jobs.

Work holds its tenant's lock from start to end, and a store's lock only while it is in that store.
It takes them in that order, and never two of a kind. So a store that hangs holds up the tenant
that is in it, and whoever needs that same store. Holds and switches take neither.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import NamedTuple

from control.base import locks
from control.base.errors import Problem
from control.core.warden import Warden
from stores.contract import StoreError

JOB_LOCK = "jobs"
LOCK_WAIT_SECONDS = 120


class Job(NamedTuple):
    """Work that its own rows say is waiting."""

    id: str
    lock: str  # which `run` takes
    run: Callable[[], object]  # raises `Busy` if it cannot have that at once
    lane: str  # a process runs one job of a kind in each


def lane_of(warden: Warden, tenant: str) -> str:
    """Tenants with the same stores would only wait for each other there, and use up the workers."""
    return "\n".join(sorted(warden.config.settings.stores_of(tenant))) or f"\n{tenant}"


def job_lock(warden: Warden) -> AbstractContextManager[None]:
    """Keeps out all work on tenants and stores, for a restore."""
    return warden.lock(JOB_LOCK)


def lock_of(tenant: str) -> str:
    return locks.named("tenant", tenant)


def tenant_lock(
    warden: Warden, tenant: str, wait: float | None = None
) -> AbstractContextManager[None]:
    """One process at a time runs a tenant's erasures, or does what must not overlap with them."""
    return warden.lock(lock_of(tenant), wait, sharing=JOB_LOCK)


def store_lock(
    warden: Warden, name: str, wait: float | None = None
) -> AbstractContextManager[None]:
    """An embedded database can be open only once, and a purge needs its store to itself. Stores in
    one database share a lock. It loads the store's client, so take it in the process that works."""
    if name not in warden.config.settings.stores:  # memwarden's own have locks of their own
        return nullcontext()
    site = name
    with suppress(StoreError):  # then it cannot be opened either
        store = warden.config.store(name)
        site = store.coverage().site or store.files_id or name
    return warden.lock(locks.named("store", site), wait, sharing=JOB_LOCK)


def between_erasures(warden: Warden, tenant: str) -> AbstractContextManager[None]:
    """So that nothing which an erasure has just removed is kept or put back."""
    return _for_a_request(tenant_lock(warden, tenant, LOCK_WAIT_SECONDS))


def in_store(warden: Warden, name: str) -> AbstractContextManager[None]:
    return _for_a_request(store_lock(warden, name, LOCK_WAIT_SECONDS))


def _for_a_request(lock: AbstractContextManager[None]) -> AbstractContextManager[None]:
    detail = "An erasure or other work on the stores is still running."
    return locks.or_else(lock, Problem(503, "store_busy", detail, retry_after=60))
