"""Commands that roll memory back, and how their plans are shown."""

from collections.abc import Callable
from functools import partial
from shlex import quote
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from control.app.cli import captures, origins, output
from control.app.cli.session import DryRun, Json, Session, Tenant, with_session

if TYPE_CHECKING:
    from memwarden.answers import Rollback, Step

rollbacks = typer.Typer(help="List and undo rollbacks.")

Plan = Annotated[
    str | None, Option(help="Apply exactly what a dry run planned, or nothing if that has changed.")
]
Keep = Annotated[list[str] | None, Option(help="A suspected memory that is good: ID or ID@3.")]
Also = Annotated[list[str] | None, Option(help="One more memory to undo, such as a near copy.")]
STEPS_SHOWN = 100


@with_session
def rollback(
    session: Session,
    tenant: Tenant,
    bank: captures.OneBank = None,
    store: captures.Store = None,
    to: Annotated[
        str | None, Option(help="Return to this snapshot. With an origin, start from it.")
    ] = None,
    through: Annotated[
        str | None, Option(help="In a store, undo only what changed up to this later snapshot.")
    ] = None,
    source: origins.Source = None,
    source_domain: origins.SourceDomain = None,
    source_prefix: origins.SourcePrefix = None,
    writer: origins.Writer = None,
    since: origins.Since = None,
    until: origins.Until = None,
    suspected: Annotated[
        bool, Option("--suspected", help="Also undo what was written in tainted turns.")
    ] = False,
    keep: Keep = None,
    also: Also = None,
    dry_run: DryRun = False,
    plan: Plan = None,
) -> None:
    """Return a bank or a store to a snapshot, or undo one origin's writes."""
    name = captures.require_one(bank, store)
    what: Json = {"to": to, "source": source}
    what |= {"source_domain": source_domain, "source_prefix": source_prefix}
    governed: Json = {"writer": writer, "since": since, "until": until}
    governed |= {"suspected": suspected, "keep": keep, "also": also}
    if store is None:
        captures.refuse("with --bank", through=through)
        run(
            session,
            tenant,
            partial(session.api.rollback, tenant, name, **what, **governed),
            dry_run,
            plan,
        )
    else:
        captures.refuse("with --store", **governed)
        send = partial(session.api.roll_back_store, tenant, name, **what, through=through)
        captures.roll_back(session, tenant, send, dry_run, plan)


@rollbacks.command("list")
@with_session
def list_rollbacks(session: Session, tenant: Tenant, store: captures.Store = None) -> None:
    """List the rollbacks that were applied."""
    if store is not None:
        past = session.api.every(session.api.store_rollbacks, tenant, store)
        session.tabulate(
            past, ["id", "finished_at", "removed", "restored", "conflicts", "undone_by"]
        )
        return
    found = session.api.every(session.api.rollbacks, tenant)
    session.tabulate(found, ["id", "created_at", "banks", "incident", "undone_by"])


@rollbacks.command("undo")
@with_session
def undo(
    session: Session,
    rollback_id: Annotated[str, Argument(metavar="ID")],
    tenant: Tenant,
    store: captures.Store = None,
    dry_run: DryRun = False,
    plan: Plan = None,
) -> None:
    """Reverse a rollback, and keep what was written since."""
    if store is None:
        run(session, tenant, partial(session.api.undo_rollback, tenant, rollback_id), dry_run, plan)
    else:
        send = partial(session.api.undo_store_rollback, tenant, store, rollback_id)
        captures.roll_back(session, tenant, send, dry_run, plan)


def run(
    session: Session, tenant: str, send: Callable[..., "Rollback"], dry_run: bool, plan: str | None
) -> None:
    done = send(dry_run=dry_run, plan=plan, limit=1000 if session.as_json else STEPS_SHOWN)
    if session.as_json:
        while dry_run and done["next"]:
            page = send(dry_run=True, plan=done["plan"], after=done["next"], limit=1000)
            done |= {"items": done["items"] + page["items"], "next": page["next"]}
        output.print_json(done)
    elif not done["items"]:
        output.say("No current memory changes: nothing matches, or it is undone already.")
    elif dry_run:
        show_plan(done)
        output.say(f"To apply exactly this, give --plan {done['plan']} instead of --dry-run.")
    else:
        for step in done["items"]:
            _show_conflicts(step)
        output.say(f"Rolled back: {output.steps(done)}.")
        _note_hidden(done["items"])
        output.say(f"To undo this: memwarden rollbacks undo {done['id']} --tenant {quote(tenant)}")


def show_plan(planned: "Rollback") -> None:
    steps = planned["items"]
    for step in steps:
        if step["diff"]:
            output.print_diff(step["diff"])
        _show_conflicts(step)
    output.print_table(steps, ["id", "bank", "outcome", "cause"])
    if planned["next"]:
        output.say(f"These are the first {len(steps)}. A dry run with --json lists all.")
    output.say(f"Planned: {output.steps(planned)}.")
    _note_hidden(steps)
    if planned["conflicts"]:
        output.say("In a conflict, what was written later or by others is kept.")


def _note_hidden(steps: list["Step"]) -> None:
    if hidden := ", ".join(step["id"] for step in steps if step["hidden"]):
        barred = "Restored, but still hidden by a switch or a privacy request"
        output.say(f"{barred}: {hidden}.", "yellow")


def _show_conflicts(step: "Step") -> None:
    for each in step["lines"]:
        fate = "kept" if each["kept"] else "removed"
        output.say(f"Conflict in {step['id']}. A later line is {fate}: {each['line']}", "yellow")
