"""Audit events in the Open Cybersecurity Schema Framework. No I/O."""

import json
from datetime import UTC, datetime, timedelta
from typing import Any

from audit import merkle

VERSION = "1.8.0"
_PRODUCT = "memwarden"
_EPOCH = datetime.fromtimestamp(0, UTC)

Json = dict[str, Any]

_OTHER = 99
_INFORMATIONAL, _LOW, _MEDIUM, _CRITICAL = 1, 2, 3, 5
_SEVERITIES = {"advice": _INFORMATIONAL, "warning": _MEDIUM, "critical": _CRITICAL}
# The activities of each class, by the verb that ends an action.
_API = {
    (1, "Create"): "created issued opened placed thrown taken",
    (2, "Read"): "checked listed looked_up reported exported",
    (3, "Update"): "saved set declared recorded rotated enabled disabled",
    (4, "Delete"): "deleted removed revoked retracted released lifted expired",
}
_DATASTORE = {
    (1, "Read"): "inspected compared",
    (2, "Update"): "restored",
    (4, "Query"): "recalled searched",
    (5, "Write"): "written repeated refused",
    (7, "Delete"): "forgotten swept soft_deleted erased",
}
_FINDING = {
    (1, "Create"): "raised opened",
    (2, "Update"): "acknowledged reopened accepted grown",
    (3, "Close"): "resolved closed",
}
_FINDING_STATUS = {1: 1, 2: 2, 3: 4}  # new, in progress, resolved


def convert(entry: bytes) -> Json:
    """Its `metadata.uid` is the leaf's hash, which is the same in every export."""
    event = json.loads(entry)
    action, facts = event["action"], event["facts"]
    mapped = _outcome(action, facts) | _by_class(event)
    return {
        **mapped,
        "category_uid": mapped["class_uid"] // 1000,
        "type_uid": mapped["class_uid"] * 100 + mapped["activity_id"],
        "time": (datetime.fromisoformat(event["time"]) - _EPOCH) // timedelta(milliseconds=1),
        "message": action,
        "metadata": {
            "version": VERSION,
            "product": {"name": _PRODUCT, "vendor_name": _PRODUCT},
            "uid": merkle.leaf_hash(entry).hex(),
            "sequence": event["seq"],
            "tenant_uid": event["tenant"],
            "event_code": action,
            "original_time": event["time"],
        },
        "unmapped": {name: event[name] for name in ("actor", "token", "facts")},
    }


def _outcome(action: str, facts: Json) -> Json:
    if action.startswith("access.") or action == "memory.refused":
        refusal = {"status_code": facts["code"], "count": facts.get("count", 1)}
        return {"status_id": 2, "severity_id": _LOW, **refusal}
    if action == "erasure.ended" and facts["status"] == "incomplete":
        return {"status_id": 2, "severity_id": _MEDIUM, "status_code": "incomplete"}
    return {"status_id": 1, "severity_id": _INFORMATIONAL}


def _by_class(event: Json) -> Json:
    action, facts = event["action"], event["facts"]
    noun, _, verb = action.partition(".")
    user = {"name": event["actor"], **({"uid": event["token"]} if event["token"] else {})}
    # The schema needs an endpoint, and the log holds no address, which would be personal data.
    call = {"actor": {"user": user}, "src_endpoint": {"name": "unknown"}}
    if action == "access.unauthenticated":
        logon = {"activity_id": 1, "activity_name": "Logon", "service": {"name": _PRODUCT}}
        return {"class_uid": 3002, "class_name": "Authentication", **logon, "user": user}
    if noun in ("alert", "finding") and "id" in facts:
        activity = _activity(_FINDING, verb)
        title = facts.get("kind", action)
        return {
            "class_uid": 2004,
            "class_name": "Detection Finding",
            **activity,
            "finding_info": {"uid": facts["id"], "title": title},
            "status_id": _FINDING_STATUS.get(activity["activity_id"], 0),
            "severity_id": _SEVERITIES.get(facts.get("severity"), _MEDIUM),
        }
    if noun in ("memory", "ledger"):
        store = {"database": {"name": facts.get("bank") or "ledger", "type_id": 0}}
        activity = _activity(_DATASTORE, verb)
        return {"class_uid": 6005, "class_name": "Datastore Activity", **activity, **call, **store}
    api = {"api": {"operation": facts.get("operation") or action, "service": {"name": _PRODUCT}}}
    return {"class_uid": 6003, "class_name": "API Activity", **_activity(_API, verb), **call, **api}


def _activity(activities: dict[tuple[int, str], str], verb: str) -> Json:
    known = (activity for activity, verbs in activities.items() if verb in verbs.split())
    number, name = next(known, (_OTHER, verb))
    return {"activity_id": number, "activity_name": name}
