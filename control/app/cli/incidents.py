"""A responder's five commands: find, contain, size, rollback and report."""

import json
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from control.app.cli import origins, output, radius, rollbacks, store_quarantine, switches, times
from control.app.cli.commands import Commands
from control.app.cli.files import read_file, read_text
from control.app.cli.proofs import KeyFile, exit_unless_proven, public_key
from control.app.cli.session import (
    AsJson,
    Json,
    Session,
    Tenant,
    Yes,
    require_someone_to_ask,
)
from control.app.cli.status import Exit, UsageError

if TYPE_CHECKING:
    from memwarden.answers import OpenedIncident, Turn


incidents = Commands(help="Find, contain, size, roll back and report an incident.")

IncidentId = Annotated[str, Argument(metavar="ID", help="As `incidents contain` printed it.")]
_FOUND = ["memory", "status", "bank", "subject", "writer", "source_id", "created_at", "text"]


@incidents.command()
def find(
    *,
    session: Session,
    tenant: Tenant,
    phrase: Annotated[str | None, Option(help="In the text or the metadata, in any case.")] = None,
    trace_id: Annotated[str | None, Option(help="What this turn recalled and wrote.")] = None,
    sources: origins.Sources,
    writer: origins.Writer = None,
    period: origins.Period,
    bank: Annotated[str | None, Option()] = None,
    subject: Annotated[str | None, Option()] = None,
    limit: Annotated[int, Option(min=1, max=10**6, help="Stop after this many.")] = 100,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV for a spreadsheet.")] = False,
) -> None:
    """Search every bank, old revisions and quarantine included, or look up a trace id."""
    what = {"phrase": phrase, "writer": writer, "bank": bank, "subject": subject}
    what |= vars(sources) | vars(period)
    has_condition = any(each is not None for each in what.values())
    if trace_id is None and not has_condition:
        raise UsageError("Say what to find, such as --phrase, --trace-id, --source or --writer.")
    if trace_id is None:
        pages = session.api.every(session.api.search, tenant, **what, limit=min(limit + 1, 1000))
        found = list(islice(pages, limit + 1))
        answer: Mapping[str, Any] = {
            "items": found[:limit],
            "next": None,
            "complete": len(found) <= limit,
        }
        rows, columns = list(map(radius.as_row, found[:limit])), _FOUND
    elif has_condition:
        raise UsageError("--trace-id takes no other condition.")
    else:
        answer = turn = session.api.trace(tenant, trace_id)
        rows, columns = list(_in_turn(turn)), ["was", "agent", *_FOUND]
        if not (turn["recalls"] or turn["writes"]):
            output.note("No logged recall or write has that trace id. It is compared exactly.")
        if turn["window"]["since"] or turn["window"]["lost"]:
            output.note(radius.seen(turn["window"]))
    if session.as_json:
        output.print_json(answer)
    else:
        (output.print_csv if as_csv else output.print_table)(rows, columns)
        radius.note_missing_text(rows)
    if not answer["complete"]:
        output.note("There are more." + ("" if trace_id else " Narrow it, or raise --limit."))


@incidents.command()
def contain(
    *,
    session: Session,
    tenant: Tenant,
    reason: Annotated[str, Option(help="What happened, for the report.")],
    sources: origins.Sources,
    writer: origins.Writer = None,
    memory: Annotated[
        list[str] | None, Option(help="A bad revision, as ID@3. ID alone names all, good ones too.")
    ] = None,
    period: origins.Period,
    ends_at: switches.EndsAt = None,
    hold_days: Annotated[int, Option(help="How long the evidence is kept.")] = 30,
    aware_at: Annotated[str | None, times.past("When the team learnt of it.")] = None,
    switch: Annotated[bool, Option(help="Stop the origin and hide what it tainted.")] = True,
    quarantine: store_quarantine.Quarantine = None,
) -> None:
    """Open an incident: throw a switch, take a snapshot and hold the evidence."""
    if [*vars(sources).values(), writer, memory].count(None) != 4:
        named = "--source, --source-domain, --source-prefix, --writer or --memory"
        raise UsageError(f"Give one origin: {named}.")
    opened = session.api.open_incident(
        tenant,
        reason=reason,
        **vars(sources),
        writer=writer,
        memories=memory,
        **vars(period),
        ends_at=ends_at,
        hold_days=hold_days,
        aware_at=aware_at,
        contain=switch,
        quarantine=quarantine,
    )
    session.report(opened, f"Incident {opened['id']} is open.")
    if not session.as_json:
        _show_opened(opened)
        output.say(f"Next: memwarden incidents size {opened['id']} --tenant {quote(tenant)}")
    if switch and (period.since or period.until) and not memory:
        output.note("The switch also hides what that origin wrote at other times.")
    moves = [each["quarantine"] for each in opened["stores"] if each["quarantine"]]
    if not (opened["counts"]["bad_writes"] or any(each["moved"] for each in moves)):
        output.note("No write of governed memory has that origin. Is it mistyped?")
    switches.warn_of_unbound(opened["unbound_stores"])
    store_quarantine.end_with_moves(session, moves)


@incidents.command()
def size(
    session: Session,
    incident_id: IncidentId,
    tenant: Tenant,
    compare: Annotated[
        int | None, Option(help="How many later writes to compare, for near copies.")
    ] = None,
) -> None:
    """Show the blast radius: what is tainted, who was served it, and what is unknown."""
    measure = partial(session.api.size_incident, tenant, incident_id)
    found = measure(compare=compare, limit=1000 if session.as_json else radius.WRITES_SHOWN)
    if not session.as_json:
        radius.show(found)
        return
    writes = found["writes"]
    while writes["next"]:
        page = measure(after=writes["next"], limit=1000)["writes"]
        writes |= {"items": writes["items"] + page["items"], "next": page["next"]}
    output.print_json(found)


@incidents.command()
def rollback(
    *,
    session: Session,
    incident_id: IncidentId,
    tenant: Tenant,
    keep: rollbacks.Keep = None,
    also: rollbacks.Also = None,
    suspected: Annotated[bool, Option(help="Undo what was written in tainted turns too.")] = True,
    store: Annotated[str | None, Option(help="Roll this attached store back instead.")] = None,
    to: Annotated[str | None, Option(help="The store's snapshot to start from.")] = None,
    through: Annotated[str | None, Option(help="The store's snapshot to stop at.")] = None,
    planning: rollbacks.Planning,
    yes: Yes = False,
) -> None:
    """Undo the tainted writes in every bank, and bring back what they overwrote."""
    span: Json = {"to": to, "through": through}
    send: rollbacks.Send
    if store is None:
        rollbacks.refuse("without --store", **span)
        judged: Json = {"keep": keep, "also": also, "suspected": suspected}
        send = partial(session.api.roll_back_incident, tenant, incident_id, **judged)
    else:
        rollbacks.refuse("with --store", keep=keep, also=also)
        send = partial(session.api.roll_back_store, tenant, store, incident=incident_id, **span)
    if not (planning.dry_run or planning.plan or yes):
        require_someone_to_ask("Give --dry-run, --plan or --yes.", as_json=session.as_json)
        rollbacks.show_plan(planned := send(dry_run=True))
        if not typer.confirm("Apply this plan?", err=True):
            raise typer.Exit(Exit.FOUND)
        planning.plan = planned["plan"]
    rollbacks.run(session, tenant, store, send, planning)
    if store is None:
        store_quarantine.note_what_waits(session, tenant, incident_id)


@incidents.command()
def report(
    session: Session,
    named: Annotated[
        list[str], Argument(metavar="ID...", help="For several tenants, each as TENANT/ID.")
    ],
    tenant: Annotated[str | None, Option(help="The tenant's id.")] = None,
    proofs: Annotated[Path | None, Option(help="Also save the JSON form here.")] = None,
) -> None:
    """Print the timeline and the counts as Markdown. The JSON form carries audit proofs."""
    parts = [each.rpartition("/") for each in named]
    wanted = [(owner or tenant or "", incident_id) for owner, _, incident_id in parts]
    if not all(owner for owner, _ in wanted):
        raise UsageError("Give --tenant, or each incident as TENANT/ID.")
    api = session.api
    made = api.report_incident(*wanted[0]) if len(wanted) == 1 else api.report_incidents(wanted)
    if proofs:
        try:
            proofs.write_text(json.dumps(made, indent=2))
        except OSError as error:
            raise UsageError(f"{proofs} cannot be written: {error.strerror}.") from None
    session.show(made, lambda each: print(each["markdown"], end=""))


@incidents.command()
def verify(
    file: Annotated[Path, Argument(help="A report's JSON form.")],
    key: KeyFile,
    as_json: AsJson = False,
) -> None:
    """Check a report's timeline and counts offline, against its signed checkpoints."""
    from control.recovery.incidents.verifying import verify_report

    with exit_unless_proven(as_json=as_json):
        proven = verify_report(read_text(file), public_key(read_file(key)))
    message = "Verified: the timeline and the counts are those of the audit log."
    output.report({"valid": True, "items": proven}, message, as_json=as_json)
    if not as_json:
        output.print_table(proven, list(proven[0]))


@incidents.command("list")
def list_incidents(session: Session, tenant: Tenant) -> None:
    """List incidents, closed ones included."""
    found = session.api.every(session.api.incidents, tenant)
    session.tabulate(found, ["id", "opened_at", "closed_at", "origin", "reason"])


@incidents.command()
def close(session: Session, incident_id: IncidentId, tenant: Tenant) -> None:
    """Close an incident. Its switches and its hold stay as they are."""
    closed = session.api.close_incident(tenant, incident_id)
    session.report(closed, f"Incident {incident_id} is closed.")


def _show_opened(opened: "OpenedIncident") -> None:
    origin, suspects, hold = opened["switch"], opened["suspects_switch"], opened["hold"]
    output.say(f"{'Hidden' if origin else 'Not hidden'}: {radius.tainted(opened['counts'])}.")
    if outside := opened["writes_outside_window"]:
        output.say(f"{radius.seen(opened['window'])} {radius.unseen(outside)}", "bold")
    if origin:
        output.say(f"Switch {origin['id']} is on the origin{switches.until(origin)}.")
    if suspects:
        turns = (
            f"the writes of {opened['counts']['turns']:,} conversation(s) that were served taint"
        )
        output.say(f"Switch {suspects['id']} is on {turns}{switches.until(suspects)}.")
    taken = [f"{each['id']} of {each['bank']}" for each in opened["snapshots"]]
    taken += (f"{each['snapshot'] or 'none'} of {each['store']}" for each in opened["stores"])
    output.say(f"Snapshots: {', '.join(taken) or 'none, as there is no bank'}.")
    output.say(f"Hold {hold['id']} keeps the evidence{switches.until(hold)}.")


def _in_turn(turn: "Turn") -> Iterator[Json]:
    for recall in turn["recalls"]:
        for memory in recall["memories"]:
            yield {**radius.as_row(memory), "was": "recalled", "agent": recall["agent"]}
    for memory in turn["writes"]:
        yield {**radius.as_row(memory), "was": "written", "agent": memory["writer"]}
