"""Work that takes many transactions, and must not be mixed with more of its kind."""

from contextlib import AbstractContextManager

from control.base import locks
from control.base.errors import Problem
from control.core.warden import Warden

WAIT_SECONDS = 30


def alone(warden: Warden, tenant: str, kind: str) -> AbstractContextManager[None]:
    """It holds up no other tenant, and none of this one's writes, recalls or switches."""
    detail = f"The tenant's last change of {kind} is still being applied."
    lock = warden.lock(locks.named(kind, tenant), WAIT_SECONDS)
    return locks.or_else(lock, Problem(503, "still_applying", detail, retry_after=10))
