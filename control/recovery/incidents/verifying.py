"""Checks a report with the public key alone. Its last event vouches for the rest."""

import json
from base64 import b64decode
from typing import Any

from audit import merkle
from audit.checkpoint import open_checkpoint
from audit.keys import Trusted
from audit.merkle import ProofError
from audit.verify import event_hash


def verify_report(document: str, key: Trusted) -> list[dict[str, Any]]:
    """Gives each tenant's proven counts, or raises."""
    try:
        report = json.loads(document)
        if report["format"] != 1 or not report["tenants"]:
            raise ProofError("the report is empty, or of a later format")
        return [_verify(part, key) for part in report["tenants"]]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ProofError("the file is not the JSON form of an incident report") from error


def _verify(part: dict[str, Any], key: Trusted) -> dict[str, Any]:
    head, timeline = open_checkpoint(part["checkpoint"], key), part["timeline"]
    for entry in timeline:
        event, proof = entry["event"], [b64decode(step) for step in entry["proof"]]
        merkle.verify_inclusion(event_hash(event), event["seq"], head.size, proof, head.root)
    event = timeline[-1]["event"]
    facts = dict(event["facts"])
    named = (event["action"], event["tenant"], facts.pop("id"))
    if named != ("incident.reported", part["tenant"], part["incident"]["id"]):
        raise ProofError("the timeline does not end with this incident's report")
    if facts.pop("timeline") != [[each["event"]["seq"], each["what"]] for each in timeline]:
        raise ProofError("the timeline is not the one that was logged")
    if any(part[name] != logged for name, logged in facts.items()):
        raise ProofError("the counts are not those that were logged")
    which = {"tenant": part["tenant"], "incident": part["incident"]["id"]}
    unseen = {"writes_outside_window": facts["unknown"].get("writes_outside_window", 0)}
    return {**which, **facts["counts"], "still_recallable": facts["still_recallable"], **unseen}
