"""A server's part in erasures. Whichever case wakes it, it runs all of that tenant's that wait."""

from functools import partial

# A server loads it as it starts, or its first receipt would hold the write lock while it did.
import securesystemslib.dsse  # noqa: F401

from control.core import subprocess_runner
from control.core.jobs import Job, lane_of, lock_of, tenant_lock
from control.core.warden import Warden
from control.erasures.cases import runner


def waiting(warden: Warden, only: str | None = None) -> list[Job]:
    return [
        Job(case, lock_of(tenant), partial(_run, warden, tenant), lane_of(warden, tenant))
        for tenant, case in runner.due(warden, only).items()
    ]


def _run(warden: Warden, tenant: str) -> None:
    with tenant_lock(warden, tenant, wait=0):
        if not runner.needs_a_heavy_store(warden, tenant):
            runner.run(warden, tenant)
            return
    subprocess_runner.run(warden, _run_in_child, tenant)


def _run_in_child(warden: Warden, tenant: str) -> None:
    """The child takes the lock itself, so that the lock lasts exactly as long as the work."""
    with tenant_lock(warden, tenant):
        runner.run(warden, tenant)
