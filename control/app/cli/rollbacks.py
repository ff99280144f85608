"""Commands that roll banks and attached stores back, and how their plans are shown."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from control.app.cli import origins, output, radius
from control.app.cli.commands import Commands
from control.app.cli.session import DryRun, Session, Tenant
from control.app.cli.snapshots import BankOrStore, Store
from control.app.cli.status import Exit, UsageError

if TYPE_CHECKING:
    from memwarden.answers import Rollback, StoreRollback

rollbacks = Commands(help="List and undo rollbacks.")

Send = Callable[..., "Rollback | StoreRollback"]
Steps = Sequence[Mapping[str, Any]]  # only those of a bank have `lines` and `hidden`
Keep = Annotated[list[str] | None, Option(help="A suspected memory that is good: ID or ID@3.")]
Also = Annotated[list[str] | None, Option(help="One more memory to undo, such as a near copy.")]
STEPS_SHOWN = 100
_COUNTS = "{removed:,} removed, {restored:,} restored, {conflicts:,} in conflict, {kept:,} kept"


@dataclass
class Planning:
    dry_run: DryRun = False
    plan: Annotated[
        str | None,
        Option(help="Apply exactly what a dry run planned, or nothing if that has changed."),
    ] = None


def rollback(
    *,
    session: Session,
    tenant: Tenant,
    of: BankOrStore,
    to: Annotated[
        str | None, Option(help="Return to this snapshot. With an origin, start from it.")
    ] = None,
    through: Annotated[
        str | None, Option(help="In a store, undo only what changed up to this later snapshot.")
    ] = None,
    sources: origins.Sources,
    writer: origins.Writer = None,
    period: origins.Period,
    suspected: Annotated[
        bool, Option("--suspected", help="Also undo what was written in tainted turns.")
    ] = False,
    keep: Keep = None,
    also: Also = None,
    planning: Planning,
) -> None:
    """Return a bank or a store to a snapshot, or undo one origin's writes."""
    what = {"to": to, **vars(sources)}
    governed = {
        "writer": writer,
        **vars(period),
        "suspected": suspected,
        "keep": keep,
        "also": also,
    }
    send: Send
    if of.store is None:
        refuse("with --bank", through=through)
        send = partial(session.api.rollback, tenant, of.name, **what, **governed)
    else:
        refuse("with --store", **governed)
        send = partial(session.api.roll_back_store, tenant, of.name, **what, through=through)
    run(session, tenant, of.store, send, planning)


@rollbacks.command("list")
def list_rollbacks(session: Session, tenant: Tenant, store: Store = None) -> None:
    """List the rollbacks that were applied."""
    if store is not None:
        past = session.api.every(session.api.store_rollbacks, tenant, store)
        session.tabulate(
            past, ["id", "finished_at", "removed", "restored", "conflicts", "undone_by"]
        )
        return
    found = session.api.every(session.api.rollbacks, tenant)
    session.tabulate(found, ["id", "created_at", "banks", "incident", "finished", "undone_by"])


@rollbacks.command("undo")
def undo(
    *,
    session: Session,
    rollback_id: Annotated[str, Argument(metavar="ID")],
    tenant: Tenant,
    store: Store = None,
    planning: Planning,
) -> None:
    """Reverse a rollback, and keep what was written since."""
    send: Send = partial(session.api.undo_rollback, tenant, rollback_id)
    if store is not None:
        send = partial(session.api.undo_store_rollback, tenant, store, rollback_id)
    run(session, tenant, store, send, planning)


def refuse(reason: str, **options: object) -> None:
    if given := [f"--{name.replace('_', '-')}" for name, value in options.items() if value]:
        raise UsageError(f"{', '.join(given)} cannot be used {reason}.")


def run(session: Session, tenant: str, store: str | None, send: Send, planning: Planning) -> None:
    """In that store, or without one in banks."""
    if store is None:
        send = partial(send, limit=1000 if session.as_json else STEPS_SHOWN)
    done: Any = send(**vars(planning))
    steps = done["items"]
    if session.as_json:
        if store and done["next"]:
            every = session.api.every(
                session.api.store_plan, tenant, store, done["plan"], limit=1000
            )
            done |= {"items": list(every), "next": None}
        while planning.dry_run and done["next"]:
            page = send(dry_run=True, plan=done["plan"], after=done["next"])
            done |= {"items": done["items"] + page["items"], "next": page["next"]}
        output.print_json(done)
    elif not (steps or store):
        output.say("No current memory changes: nothing matches, or it is undone already.")
        _note_limits(done)
    elif planning.dry_run:
        show_plan(done)
        output.say(f"To apply exactly this, give --plan {done['plan']} instead of --dry-run.")
    else:
        if store and steps:  # a store lists only its conflicts
            _show_steps(steps, in_store=True)
        for step in steps:
            _show_lines_in_conflict(step)
        output.say(f"Rolled back: {_COUNTS.format(**done)}.")
        _note_limits(done)
        where = shlex.join(["--tenant", tenant, *(["--store", store] if store else [])])
        output.say(f"To undo this: memwarden rollbacks undo {done['id']} {where}")
    if store and done["conflicts"] and not planning.dry_run:
        raise typer.Exit(Exit.FOUND)


def show_plan(planned: "Rollback | StoreRollback") -> None:
    steps, in_store = planned["items"], "store" in planned
    _show_steps(steps, in_store=in_store)
    if planned["next"]:
        rest = "With --json, all are listed." if in_store else "A dry run with --json lists all."
        output.say(f"These are the first {len(steps)}. {rest}")
    output.say(f"Planned: {_COUNTS.format(**planned)}.")
    _note_limits(planned)
    if planned["conflicts"] and not in_store:
        output.say("In a conflict, what was written later or by others is kept.")


def _show_steps(steps: Steps, *, in_store: bool) -> None:
    for step in steps:
        if step["diff"] and step["outcome"] != "kept":
            output.print_diff(step["diff"])
        _show_lines_in_conflict(step)
    of_records = ["id", "subject", "source", "outcome", "detail"]
    output.print_table(steps, of_records if in_store else ["id", "bank", "outcome", "cause"])


def _note_limits(done: Mapping[str, Any]) -> None:
    if outside := done.get("writes_outside_window"):
        output.say(radius.unseen(outside), "yellow")
    if hidden := ", ".join(step["id"] for step in done["items"] if step.get("hidden")):
        barred = "Restored, but still hidden by a switch or a privacy request"
        output.say(f"{barred}: {hidden}.", "yellow")


def _show_lines_in_conflict(step: Mapping[str, Any]) -> None:
    for each in step.get("lines", ()):
        fate = "kept" if each["kept"] else "removed"
        output.say(f"Conflict in {step['id']}. A later line is {fate}: {each['line']}", "yellow")
