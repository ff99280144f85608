"""Says where a tenant's keys stand. It opens no key, so it answers whatever their state."""

from datetime import datetime

from sqlalchemy import select

from control.access.tenant_keys.schemas import KeyStatus, RetiredKey, State
from control.base import clock
from control.base.errors import Problem
from control.base.rows import fetch
from control.core.keys.models import RetiredKeyRow, TenantKeyRow, retired_keys
from control.core.keys.store import STOPPED, KeyStore
from control.core.transaction import Tx

Standing = tuple[State, str, datetime | None]


def status(store: KeyStore, tenant: str) -> KeyStatus:
    row = store.row(tenant)
    earlier = [observed(store, key) for key in retired(store, tenant)]
    state, detail, date = _after_wipe(earlier) if row.state == "wiped" else _in_use(store, row)
    return KeyStatus(
        tenant=tenant,
        state=state,
        detail=detail,
        deletion_date=date,
        provider=row.kms_provider,
        key_id=row.kms_key_id,
        brought=row.origin == "brought",
        created_at=row.created_at,
        cache_seconds=store.kms.settings.cache_seconds,
        retired=earlier,
    )


def shredding_remark(tx: Tx) -> str:
    """Tells a receipt's reader from when the destruction of a subject's key is final."""
    store = tx.keys.store
    row = store.row(tx.tenant)
    until = (
        "Key-store backups made before now can open the subject's key "
        "until the tenant's key is next rotated"
    )
    if row.origin == "brought":
        return f"{until} and its owner has deleted the present KMS key."
    if days := store.kms.named(row.kms_provider).waiting_days:
        return f"{until} and the KMS's waiting period of {days} days has passed."
    return f"{until}."


def retired(store: KeyStore, tenant: str) -> list[RetiredKey]:
    """As last recorded."""
    query = select(retired_keys).filter_by(tenant_id=tenant).order_by(retired_keys.c.retired_at)
    with store.database.read() as connection:
        return [
            RetiredKey(**row._asdict(), provider=row.kms_provider, key_id=row.kms_key_id)
            for row in fetch(connection, RetiredKeyRow, query)
        ]


def observed(store: KeyStore, key: RetiredKey) -> RetiredKey:
    """As its KMS sees it now, if that answers: a deletion may have been done, or cancelled."""
    if key.state in {"retiring", "destroyed"}:
        return key
    try:
        condition = store.kms.named(key.provider).condition(key.key_id)
    except Problem:
        return key
    if condition.state == "missing":
        was_due = key.deletion_date is not None and key.deletion_date <= clock.now()
        return key.model_copy(update={"state": "destroyed" if was_due else "missing"})
    state = "pending_deletion" if condition.state == "pending_deletion" else "kept"
    return key.model_copy(update={"state": state, "deletion_date": condition.deletion_date})


def _in_use(store: KeyStore, row: TenantKeyRow) -> Standing:
    disabled: Standing = ("disabled", STOPPED["disabled"], None)
    try:
        condition = store.kms.named(row.kms_provider).condition(row.kms_key_id)
    except Problem as problem:
        return disabled if row.state == "disabled" else ("unavailable", problem.detail, None)
    if condition.state == "pending_deletion":
        detail = "Deletion of the key was scheduled at its KMS. Cancel it there to keep the data."
        return "pending_deletion", detail, condition.deletion_date
    if row.state == "disabled":
        return disabled
    if condition.state == "enabled":
        return "enabled", "The tenant's key is enabled.", None
    detail = f"The key is {condition.state} at its KMS."
    return "disabled" if condition.state == "disabled" else "unavailable", detail, None


def _after_wipe(keys: list[RetiredKey]) -> Standing:
    """Any KMS key that the tenant ever had opens some backup, so the least dead one decides."""
    states, gone = {key.state for key in keys}, "The key store holds no key of the tenant"
    if "retiring" in states:
        return "destroying", f"{gone}, but a KMS key is not destroyed yet. Destroy again.", None
    if states & {"kept", "missing"}:
        detail = f"{gone}, but a KMS key that opens older key-store backups may still exist."
        return "released", detail, None
    if dates := [key.deletion_date for key in keys if key.state == "pending_deletion"]:
        detail = f"{gone}. Until the KMS deletes its key, that deletion can be cancelled there."
        return "pending_deletion", detail, max(filter(None, dates)) if all(dates) else None
    return "destroyed", f"{gone}, and every KMS key that it had is destroyed.", None
