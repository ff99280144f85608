"""Prints requests for people, each with the command that comes next."""

import shlex
from typing import Any

from control.cli import erasure, output
from control.cli.session import Json
from control.cli.status import Exit, of_erasure

COLUMNS = ["id", "subject", "type", "regime", "reference", "state", "received", "due"]
RECORD = [*COLUMNS, "channel", "acknowledged", "closed_at", "outcome", "ground"]


def as_row(request: Json) -> Json:
    person, closing = request["person"] or {}, request["closing"] or {}
    ending = {name: closing.get(name) for name in ("outcome", "ground")}
    return {**request, "subject": person.get("subject"), **ending}


def show(request: Json, tenant: str) -> None:
    person = request["person"] or {}
    about = f" {person['subject']}" if person else ""
    output.say(f"{request['id']}: {request['type']}{about} ({request['regime']})", "bold")
    for name, value in _facts(request, person).items():
        if value:
            output.say(f"{name + ':':<14}{value}")
    if request["erasure"]:
        erasure.show(request["erasure"], as_json=False)
    elif preview := request["preview"]:
        rows = [{**store, "detail": store["problem"]} for store in preview["stores"]]
        output.print_table(rows, ["name", "own", "derived", "mentions", "copies", "held", "detail"])
    for each in request["outstanding"]:
        output.say(each, "yellow")
    for each in request["unanswered_access"]:
        output.say(
            f"She also asked for a copy of her data. Answer {each} before erasing.", "yellow"
        )
    waits = request["state"] in ("unverified", "verified")
    if waits and any(a["owns"] and not a["shared"] for a in person.get("aliases", [])):
        output.say("Records under her aliases count as hers. Remove any unproven one.", "yellow")
    if step := _next_step(request):
        command, _, options = step.partition(" ")
        line = f"memwarden requests {command} {request['id']} --tenant {tenant} {options}"
        output.say(f"Next: {line.strip()}")


def status_of(request: Json) -> Exit:
    waits = request["state"] == "verified" and request["preview"]
    previewed = request["preview"]["stores"] if waits else []
    if request["unsearched"] or any(store["problem"] for store in previewed):
        return Exit.UNCHECKED
    return of_erasure(request["erasure"]) if request["erasure"] else Exit.CLEAN


def _facts(request: Json, person: Json) -> dict[str, Any]:
    identity, closing, export = request["identity"], request["closing"], request["export"]
    scope, preview = person.get("scope") or {}, request["preview"] or {}
    return {
        "State": request["state"]
        + (f", {closing['ground'] or closing['outcome']}" if closing else ""),
        "Reference": request["reference"],
        "Received": request["received"],
        "Acknowledge": request["acknowledge_by"]
        and not request["acknowledged"]
        and f"by {request['acknowledge_by']}",
        "Acknowledged": request["acknowledged"],
        "Due": request["due"] + (", extended" if request["extension"] else ""),
        "Identity": identity and f"{identity['method']}, recorded by {identity['by']}",
        "Aliases": ", ".join(f"{a['type']}:{a['value']}" for a in person.get("aliases", [])),
        "Covers": ", ".join(scope.get("owners", [])),
        "Shared": ", ".join(scope.get("shared", [])),
        "Restricted": request["restricted"] and "yes",
        "Preview": preview.get("id"),
        "Not searched": ", ".join(preview.get("outside", [])),
        "Approved by": ", ".join(each["by"] for each in request["approvals"]),
        "Mentions": ", ".join(f"{count} {state}" for state, count in request["mentions"].items()),
        "Export": export and f"{export['records']} record(s), until {export['expires_at'][:10]}",
        "Confirmed": ", ".join(t["recipient"] for t in request["tasks"] if t["confirmed_by"]),
        "Callback": request["callback_pending"] and "not delivered yet",
    }


def _next_step(request: Json) -> str | None:
    if request["closing"]:
        return None
    if request["state"] == "unverified":
        return "identify --method METHOD"
    if request["state"] == "verified":
        if request["preview"]:
            second = " (as a second person)" if request["approvals"] else ""
            return f"approve --preview {request['preview']['id']}{second}"
        return "preview" if request["type"] == "erase" else "approve"
    stores = request["erasure"]["stores"] if request["erasure"] else []
    failed = (
        s for s in stores if s["state"] in ("unchecked", "remaining") and s["kind"] != "manual"
    )
    if request["unsearched"] or any(failed):
        return "retry"
    if request["mentions"].get("pending"):
        return "mentions"
    if request["export"] and not request["export"]["downloaded_at"]:
        return "export --out FOLDER"
    if waiting := [task["recipient"] for task in request["tasks"] if not task["confirmed_by"]]:
        return f"task --recipient {shlex.quote(waiting[0])} --confirmed-by WHO"
    return None if request["outstanding"] else "close --out FOLDER"
