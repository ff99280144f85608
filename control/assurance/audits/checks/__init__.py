"""One module for each check. A check yields what it saw, and raises if it could not look."""

from collections.abc import Callable, Iterable

from control.assurance.audits.checks import (
    audit_log,
    clock,
    erasures,
    gate,
    indexes,
    keys,
    milvus_capacity,
    recall,
    recall_log,
    requests,
    retention,
    schedule,
    stores,
    webhook,
)
from control.assurance.audits.observations import Audit, Observation

CHECKS: dict[str, Callable[[Audit], Iterable[Observation]]] = {
    "erasures": erasures.check,
    "indexes": indexes.check,
    "gate": gate.check,
    "requests": requests.check,
    "retention": retention.check,
    "keys": keys.check,
    "stores": stores.check,
    "recall": recall.check,
    "recall_log": recall_log.check,
    "milvus_capacity": milvus_capacity.check,
    "schedule": schedule.check,
    "clock": clock.check,
    "webhook": webhook.check,
    "audit_log": audit_log.check,  # last, so that its checkpoint covers what the others found
}
