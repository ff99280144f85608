"""Work that takes many transactions, and must not be mixed with more of its kind."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from control.base.errors import Problem
from control.base.locks import Busy
from control.core.warden import Warden

WAIT_SECONDS = 30


@contextmanager
def alone(warden: Warden, tenant: str, kind: str) -> Iterator[None]:
    """It holds up no other tenant, and none of this one's writes, recalls or switches."""
    with ExitStack() as held:
        try:
            held.enter_context(warden.lock(f"{kind}-{tenant}", WAIT_SECONDS))
        except Busy:
            detail = f"The tenant's last change of {kind} is still being applied."
            raise Problem(503, "still_applying", detail, retry_after=10) from None
        yield
