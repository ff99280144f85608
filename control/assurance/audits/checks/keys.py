"""Asks the KMS how the tenant's keys stand, and looks at their age."""

from collections.abc import Iterator

from sqlalchemy import func, select

from control.access.tenant_keys.schemas import KeyStatus, RetiredKey
from control.access.tenant_keys.status import status
from control.assurance.audits.observations import Audit, Observation, unchecked
from control.assurance.audits.schemas import Severity
from control.core.keys.models import signing_keys


def check(audit: Audit) -> Iterator[Observation]:
    store = audit.key_store
    key = status(store, audit.tenant)
    if not audit.is_wiped:
        yield from _in_use(audit, key)
    for each in key.retired:
        if each.state not in {"retiring", "destroyed"}:
            # Raises if its KMS is down, where the status gives what was last recorded.
            store.kms.named(each.provider).condition(each.key_id)
        if each.state != "destroyed":
            yield _retired(audit, each)
    with store.database.read() as connection:
        newest = connection.execute(select(func.max(signing_keys.c.created_at))).scalar_one()
    if (days := (audit.now - newest).days) > audit.settings.key_days:
        detail = f"The installation's signing key is {days:,} days old."
        remedy = "Run `memwarden keys rotate-signing`. Earlier receipts stay valid."
        yield Observation("signing_key_old", "advice", detail, remedy, evidence={"days": days})


def _in_use(audit: Audit, key: KeyStatus) -> Iterator[Observation]:
    evidence = key.model_dump(mode="json", include={"provider", "key_id", "deletion_date"})
    if key.state == "unavailable":
        yield unchecked(key.detail)
    elif key.state == "pending_deletion":
        remedy = "Cancel the deletion at the KMS, or the tenant's memory is lost on that date."
        yield Observation("key_pending_deletion", "critical", key.detail, remedy, evidence=evidence)
    elif key.state == "disabled":
        remedy = "Run `memwarden keys enable`. Until then, nobody can be erased."
        yield Observation("key_disabled", "warning", key.detail, remedy, evidence=evidence)
    if (days := (audit.now - key.created_at).days) > audit.settings.key_days:
        yield Observation(
            "key_old",
            "warning",
            f"The tenant's key is {days:,} days old, and so opens key-store backups of that age.",
            "Run `memwarden keys rotate`.",
            evidence={**evidence, "days": days},
        )


def _retired(audit: Audit, key: RetiredKey) -> Observation:
    severity: Severity = "warning"
    remedy = "Delete it at its KMS. Until then it opens older key-store backups."
    if key.state == "pending_deletion":
        is_late = key.deletion_date is not None and key.deletion_date < audit.now
        severity = "warning" if is_late else "advice"
        detail = f"A retired KMS key {'is overdue for' if is_late else 'waits for its'} deletion."
        remedy = "See at its KMS that it goes. Until then it can be brought back."
    elif key.state == "retiring":
        detail = "A retired KMS key could not be destroyed yet."
        remedy = "A server tries again at each sweep, and its log says why that fails."
    elif key.state == "missing":
        severity = "advice"
        detail = "Its KMS does not know a retired key, which may exist elsewhere."
    elif key.brought:
        severity, detail = "advice", "A retired KMS key that the tenant brought still exists."
    else:
        detail = "A retired KMS key still exists: its deletion was cancelled."
    evidence = key.model_dump(mode="json")
    return Observation(
        "key_not_deleted", severity, detail, remedy, key=key.key_id, evidence=evidence
    )
