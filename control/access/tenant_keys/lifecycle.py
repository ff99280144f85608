"""Rotates, disables and enables a tenant's key.

The key store changes in one transaction, which notes the old KMS key as `retiring`. Only then is
that key destroyed, by `finish`, which can be repeated. The audit log is in another database, so
what cannot be undone is announced there first.
"""

import structlog
from sqlalchemy import update

from control.access.tenant_keys import changes
from control.access.tenant_keys.minting import new_pair
from control.access.tenant_keys.schemas import KeyChoice, KeyStatus, RetiredKey
from control.access.tenant_keys.status import observed, retired, status
from control.base.errors import Problem
from control.core.keys.models import retired_keys
from control.core.keys.store import KeyStore
from control.core.transaction import SYSTEM, Actor
from control.core.warden import Warden


def rotate(warden: Warden, tenant: str, actor: Actor, choice: KeyChoice) -> KeyStatus:
    store = warden.key_store
    with warden.read(tenant):
        row = store.row(tenant)
    changes.require_state(row, "enabled")
    if not choice.provider and row.origin == "brought":
        raise Problem(409, "key_brought", "The tenant brought its key, so name the next one.")
    if not choice.provider and row.origin == "chosen":
        choice = KeyChoice(provider=row.kms_provider)
    old = store.open_row(row)  # not from the cache: a key that its owner has stopped stays stopped
    with new_pair(store, tenant, choice, old.index) as (key, values):
        with warden.write(tenant, actor) as tx:
            tx.record("key.rotation_ordered", key_id=values["kms_key_id"])
        with warden.write(tenant, actor) as tx:
            changes.replace(tx, old.kms_key_id, old.wrapping, key, values)
    finish(warden, tenant, actor)
    return status(store, tenant)


def disable(warden: Warden, tenant: str, actor: Actor) -> KeyStatus:
    with warden.write(tenant, actor) as tx:
        changes.set_state(tx, "disabled")
    try:
        switch_at_kms(warden.key_store, tenant, enabled=False)
    except Problem as problem:
        problem.detail = f"The key is disabled in memwarden, but not at its KMS. {problem.detail}"
        raise
    return status(warden.key_store, tenant)


def enable(warden: Warden, tenant: str, actor: Actor) -> KeyStatus:
    with warden.read(tenant):
        changes.require_state(warden.key_store.row(tenant), "enabled", "disabled")
    switch_at_kms(warden.key_store, tenant, enabled=True)
    with warden.write(tenant, actor) as tx:
        changes.set_state(tx, "enabled")
    return status(warden.key_store, tenant)


def finish(warden: Warden, tenant: str, actor: Actor = SYSTEM) -> None:
    """Destroy the KMS keys that are out of use, and record what has become of earlier ones."""
    store = warden.key_store
    keys = retired(store, tenant)
    scrub = {}
    if any(key.state == "retiring" for key in keys):
        scrub = {"key_store_scrubbed": store.database.scrub()}
    for key in keys:
        now = _retire(store, key) if key.state == "retiring" else observed(store, key)
        if now == key:
            continue
        facts = now.model_dump(mode="json", exclude={"retired_at"})
        with warden.write(tenant, actor) as tx:
            tx.record("key.retired", **facts, **scrub)
        with store.database.write() as connection:
            unchanged = update(retired_keys).filter_by(kms_key_id=key.key_id, state=key.state)
            connection.execute(unchanged.values(state=now.state, deletion_date=now.deletion_date))


def _retire(store: KeyStore, key: RetiredKey) -> RetiredKey:
    if key.brought:  # its owner may use it for other things
        return key.model_copy(update={"state": "kept"})
    try:
        condition = store.kms.named(key.provider).destroy(key.key_id)
    except Problem as problem:
        structlog.get_logger().error("KMS key not destroyed", key=key.key_id, cause=problem.detail)
        return key
    if condition.state in {"enabled", "disabled"}:
        return key
    if condition.state == "missing":
        return observed(store, key.model_copy(update={"state": "missing"}))
    return key.model_copy(update=vars(condition))


def switch_at_kms(store: KeyStore, tenant: str, *, enabled: bool) -> None:
    row = store.row(tenant)
    if row.origin != "brought":
        store.kms.named(row.kms_provider).set_enabled(row.kms_key_id, enabled)
