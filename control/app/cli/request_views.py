"""Prints requests for people, each with the command that comes next."""

import shlex
from collections.abc import Iterable, Set
from copy import deepcopy
from typing import TYPE_CHECKING, Any

from control.app.cli import erasure, hits, output, walks
from control.app.cli.session import Json
from control.app.cli.status import Exit, of_erasure
from control.privacy.requests.ways_out import id_in

if TYPE_CHECKING:
    from memwarden.answers import Alias, CrossChecked, Progress, Request, StoreProgress, Typed

COLUMNS = ["id", "subject", "type", "regime", "reference", "state", "received", "due"]
RECORD = [*COLUMNS, "channel", "acknowledged", "closed_at", "outcome", "ground"]


def as_row(request: "Request") -> Json:
    person, closing = request["person"], request["closing"]
    ending = {"outcome": closing and closing["outcome"], "ground": closing and closing["ground"]}
    return {**request, "subject": person and person["subject"], **ending}


def show(request: "Progress", tenant: str) -> None:
    person = request["person"]
    about = f" {person['subject']}" if person else ""
    output.say(f"{request['id']}: {request['type']}{about} ({request['regime']})", "bold")
    for name, value in _facts(request).items():
        if value:
            output.say(f"{name + ':':<14}{value}")
    if request["erasure"]:
        erasure.show(request["erasure"], as_json=False)
    elif preview := request["preview"]:
        walks.show(person["walk"] if person else None)
        rows = [{**store, "detail": store["problem"]} for store in preview["stores"]]
        output.print_table(rows, ["name", "own", "derived", "mentions", "copies", "held", "detail"])
    _show_hits(request, tenant)
    for each in request["outstanding"]:
        output.say(each, "yellow")
    for each in request["unanswered_access"]:
        output.say(
            f"The subject also asked for a copy of their data. Answer {each} before erasing.",
            "yellow",
        )
    waits = request["state"] in ("unverified", "verified")
    if waits and person and any(a["owns"] and not a["shared"] for a in person["aliases"]):
        output.say(
            "Records under these aliases count as the subject's. Remove any unproven one.", "yellow"
        )
    if step := _next_step(request):
        command, _, options = step.partition(" ")
        line = f"memwarden requests {command} {request['id']} --tenant {tenant} {options}"
        output.say(f"Next: {line.strip()}")


def exclusions_of(request: "Request") -> tuple[list[str], list[str]]:
    """The owners, and the places as STORE=PLACE."""
    if not request["person"]:
        return [], []
    given = request["person"]["exclusions"]
    places = [f"{each['store']}={each['place']}" for each in given["excluded_places"]]
    return given["excluded"], places


def _show_hits(request: "Progress", tenant: str) -> None:
    """Those of the preview. Once there is an erasure, its hits were printed with it."""
    whose = f"{request['id']} --tenant {shlex.quote(tenant)}"
    if request["erasure"]:
        walk = request["erasure"].get("walk")
        if _unsettled(request["erasure"]["stores"]) or (walk and walk["hits"]):
            decide = f"erasures decide {request['erasure_id']} --tenant {shlex.quote(tenant)}"
            output.say(f"Give those options to `memwarden {decide}`.")
        return
    stores = deepcopy([*_stops(request), *_cross_check(request)])
    for way in (way for store in stores for hit in store["hits"] for way in hit["ways_out"]):
        if way["action"] == "alias" and way["option"]:
            type_, value = id_in(way["option"])
            way["option"] = "--alias " + shlex.quote(f"{type_ or 'id'}:{value}")
        elif way["action"] == "attest" and request["type"] == "erase":
            way["text"] += " That is done once the erasure has run."
        elif way["action"] == "attest":
            way["text"] = "If the subject has none, only an erasure can record that."
    hits.show(stores)
    if _unsettled(stores) and not request["closing"]:
        is_approved = request["state"] == "started"
        aliases = "a new request" if is_approved else f"`memwarden requests aliases {whose}`"
        output.say(f"Give --alias to {aliases}.")
        output.say(f"Give --exclude and --exclude-place to `memwarden requests exclude {whose}`.")


def _cross_check(request: "Request") -> list["CrossChecked"]:
    return request["person"]["cross_check"] if request["person"] else []


def _stops(request: "Progress") -> list["CrossChecked"]:
    walk = request["person"] and request["person"]["walk"]
    return (
        [{"name": "links", "is_done": False, "hits": walk["hits"], "spellings": []}] if walk else []
    )


def _unsettled(stores: Iterable["StoreProgress | CrossChecked"]) -> Set[str]:
    return {hit["outcome"] for s in stores for hit in s["hits"]} & {"remaining", "unchecked"}


def status_of(request: "Progress") -> Exit:
    preview = request["preview"] if request["state"] == "verified" else None
    previewed = preview["stores"] if preview else []
    if request["unsearched"] or any(store["problem"] for store in previewed):
        return Exit.UNCHECKED
    checked = _cross_check(request) if preview and request["type"] == "erase" else []
    if "unchecked" in _unsettled(checked):  # the status that a dry run would exit with
        return Exit.UNCHECKED
    return of_erasure(request["erasure"]) if request["erasure"] else Exit.CLEAN


def _facts(request: "Progress") -> dict[str, Any]:
    identity, closing, export = request["identity"], request["closing"], request["export"]
    person, preview = request["person"], request["preview"]
    scope = person["scope"] if person else None
    spellings = (each for store in _cross_check(request) for each in store["spellings"])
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
        "Aliases": person and ", ".join(_typed(person["aliases"])),
        "Covers": scope and walks.some(scope["owners"] + _typed(scope["typed_owners"]), 100),
        "Spelt also": ", ".join(dict.fromkeys(spellings)),
        "Shared": scope and ", ".join(scope["shared"] + _typed(scope["typed_shared"])),
        "Excluded": ", ".join(each for kind in exclusions_of(request) for each in kind),
        "Restricted": request["restricted"] and "yes",
        "Preview": preview and preview["id"],
        "Not searched": preview and ", ".join(preview["outside"]),
        "Approved by": ", ".join(each["by"] for each in request["approvals"]),
        "Mentions": ", ".join(f"{count} {state}" for state, count in request["mentions"].items()),
        "Export": export and f"{export['records']} record(s), until {export['expires_at'][:10]}",
        "Confirmed": ", ".join(t["recipient"] for t in request["tasks"] if t["confirmed_by"]),
        "Callback": request["callback_pending"] and "not delivered yet",
    }


def _typed(ids: Iterable["Alias | Typed"]) -> list[str]:
    return [f"{each['type']}:{each['value']}" for each in ids]


def _next_step(request: "Progress") -> str | None:
    if request["closing"]:
        return None
    if request["state"] == "unverified":
        return "identify --method METHOD"
    if request["state"] == "verified":
        walk = request["person"] and request["person"]["walk"]
        if walk and walk["stopped"]:
            return "preview"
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
