"""An outside identity is named, and found to be revoked, by a hash under its tenant's key. So that
an admin can enable that key, this one request may open it while it is disabled."""

from starlette.requests import Request

from control.access.identity import revocations
from control.access.identity.mapping import Access
from control.access.tenant_keys import lifecycle
from control.base.errors import Problem
from control.core.keys.cipher import Key, key_unavailable
from control.core.transaction import Tx


def is_asked_for(request: Request, access: Access) -> bool:
    enabling = ("admin", "POST", f"/v1/tenants/{access.tenant}/key/enable")
    return (access.role, request.method, request.scope["path"]) == enabling


def index_key(tx: Tx) -> Key:
    store = tx.keys.store
    row = store.row(tx.tenant)
    if row.state != "disabled":
        return tx.keys.index_key
    try:
        return store.open_row(row).index
    except Problem as problem:
        # The KMS key may be off too. A caller who might be revoked must not switch it on.
        if revocations.has_any(tx):
            raise key_unavailable(
                f"{problem.detail} Without it, this identity cannot be told from a revoked one. "
                "Enable the key at its KMS first, or use an API token."
            ) from None
    lifecycle.switch_at_kms(store, tx.tenant, enabled=True)
    return store.open_row(row).index
