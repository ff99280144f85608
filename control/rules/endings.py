"""When time alone next changes what a tenant's rules allow. Nothing is cached past that."""

from datetime import datetime

from sqlalchemy import bindparam, func, select

from control.base.prepared import Prepared
from control.core.transaction import Tx
from control.rules.purposes.models import consents
from control.rules.switches.models import IN_FORCE, switches

_EXPIRY = select(func.min(consents.c.expires_at)).where(
    consents.c.tenant_id == bindparam("tenant"), consents.c.expires_at > bindparam("now")
)
_END = select(func.min(switches.c.ends_at)).where(IN_FORCE)
_NEXT = Prepared(select(_EXPIRY.scalar_subquery().label("a"), _END.scalar_subquery().label("b")))


def earliest(tx: Tx, *others: datetime | None) -> datetime | None:
    """Of these times, of the next expiry of a consent, and of the next end of a switch."""
    if not tx.cache.is_on:
        return None
    asked_at, end = tx.cache.get("endings") or (None, None)
    if asked_at is None or asked_at > tx.now:  # a later request no longer lists what ended between
        [ends] = _NEXT.tuples(tx.db, {"tenant": tx.tenant, "now": tx.now})
        end = min(filter(None, ends), default=None)
        tx.cache.put("endings", (tx.now, end), until=end)
    return min(filter(None, (end, *others)), default=None)
