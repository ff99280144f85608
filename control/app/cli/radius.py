"""Shows a blast radius to a responder."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from control.app.cli import output
from control.app.cli.session import Json

if TYPE_CHECKING:
    from memwarden.answers import BlastRadius, RadiusCounts, RecallWindow, Shown

WRITES_SHOWN = 50
_UNKNOWN = (
    "{recalls_without_trace:,} tainted recall(s) had no trace id.",
    "{recalls_without_subject:,} tainted recall(s) named no person.",
    "{writes_without_lineage:,} later write(s) by those agents have no lineage.",
)


def show(radius: "BlastRadius") -> None:
    counts, unknown = radius["counts"], radius["unknown"]
    output.say(f"Tainted: {tainted(counts)}, in {counts['banks']:,} bank(s).", "bold")
    for end, write in (("first", radius["first_write"]), ("last", radius["last_write"])):
        if write and write["created_at"]:
            when, which = output.time(write["created_at"]), as_row(write)["memory"]
            output.say(f"The {end} bad write: {which} by {write['writer']} at {when}.")
    writes = radius["writes"]
    columns = ["memory", "cause", "status", "bank", "writer", "text"]
    output.print_table(map(as_row, writes["items"]), columns)
    note_missing_text(writes["items"])
    if writes["next"]:
        output.say(f"These are the first {len(writes['items'])}. --json lists all.")

    served = "in {recalls:,} recall(s) by {agents:,} agent(s), for {people:,} person(s)."
    outside = unknown["writes_outside_window"]
    if outside and not counts["recalls"]:
        _heading("Who was served is not known.")
    else:
        _heading(f"Served {'at least ' if outside else ''}{served.format(**counts)}")
    output.say(seen(radius["window"]))
    if radius["agents"]:
        output.print_table(radius["agents"], ["name", "recalls", "people", "first_at", "last_at"])
        output.say(f"{counts['turns']:,} traced conversation(s) may still hold the text.")

    copies, compared = radius["near_copies"], radius["near_copies_compared"]
    more = "" if radius["near_copies_complete"] else " There may be more: raise --compare."
    _heading(f"Near copies: {len(copies):,} among {compared:,} later write(s).{more}")
    if copies:
        output.print_table(
            map(as_row, copies), ["memory", "likeness", "status", "source_id", "text"]
        )
        output.say("They are not hidden. To undo one, add --also MEMORY to the rollback.")

    _heading("Unknown:")
    if outside:
        output.say(unseen(outside))
    for line in _UNKNOWN:
        output.say(line.format(**unknown))
    if stores := unknown["unbound_stores"]:
        output.say(f"Reads of the attached stores are not logged: {', '.join(stores)}.")


def seen(window: "RecallWindow") -> str:
    start = f"after {output.time(window['since'])}" if window["since"] else "from the first"
    lost = "".join(
        f" A restore undid those from {output.time(each['since'])} to {output.time(each['until'])}."
        for each in window["lost"]
    )
    return f"The recall log has the recalls {start} until {output.time(window['until'])}.{lost}"


def unseen(writes: int) -> str:
    return (
        f"{writes:,} tainted write(s) may have been served in recalls that the log no longer has. "
        "What was written in those turns is not found."
    )


def tainted(counts: "RadiusCounts") -> str:
    return "{bad_writes:,} bad write(s), {derived:,} derived, {suspected:,} suspected".format(
        **counts
    )


def as_row(shown: "Shown") -> Json:
    """A revision, with the name and the source id that the other commands take."""
    source = shown["source"] and shown["source"]["id"]
    return {**shown, "memory": f"{shown['id']}@{shown['revision']}", "source_id": source}


def note_missing_text(shown: Iterable[Mapping[str, Any]]) -> None:
    if any(each["text"] is None for each in shown):
        output.note("A text is left out if it is swept, erased, restricted or without consent.")


def _heading(text: str) -> None:
    output.say("")
    output.say(text, "bold")
