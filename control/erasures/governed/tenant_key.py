"""Destroys a tenant's key, unless a legal hold is in force."""

from control.access.tenant_keys import changes
from control.access.tenant_keys.lifecycle import finish
from control.access.tenant_keys.schemas import KeyStatus
from control.access.tenant_keys.status import status
from control.core.transaction import Actor
from control.core.warden import Warden
from control.rules.holds import service as holds


def destroy(warden: Warden, tenant: str, actor: Actor) -> KeyStatus:
    """Can be repeated. If the KMS is down, the key store is wiped and the state is `destroying`."""
    with warden.write(tenant, actor) as tx:
        holds.require_none(tx)
        tx.record("key.destruction_ordered")
    with warden.write(tenant, actor) as tx:
        holds.require_none(tx)
        changes.wipe(tx)
    finish(warden, tenant, actor)
    return status(warden.key_store, tenant)
