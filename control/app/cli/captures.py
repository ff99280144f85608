"""What the incident commands do with `--store` and `--quarantine`."""

import shlex
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from control.app.cli import output
from control.app.cli.session import Session, Tenant, with_session
from control.app.cli.status import Exit, UsageError

if TYPE_CHECKING:
    from memwarden.answers import StoreMove, StoreRollback, StoreSnapshot, StoreStep

Store = Annotated[str | None, Option(help="An attached store's name, instead of a bank.")]
OneBank = Annotated[str | None, Option(help="The bank's name.")]
StoreName = Annotated[str, Argument(metavar="STORE", help="Its name in the config.")]
Quarantine = Annotated[
    list[str] | None,
    Option(metavar="STORE", help="Move the source's records out of this store, or '*' for all."),
]


def require_one(bank: str | None, store: str | None) -> str:
    if (bank is None) == (store is None):
        raise UsageError("Give either --bank or --store.")
    return bank or store or ""


def refuse(reason: str, **options: object) -> None:
    if given := [f"--{name.replace('_', '-')}" for name, value in options.items() if value]:
        raise UsageError(f"{', '.join(given)} cannot be used {reason}.")


def note_gaps(snapshot: "StoreSnapshot") -> None:
    if count := snapshot["unowned"]:
        output.note(f"{count:,} record(s) name no subject, so no person's erasure reaches them.")
    if count := snapshot["oversized"]:
        output.note(f"{count:,} record(s) are too large or no regular file, and cannot come back.")
    if not snapshot["records"]:
        output.note("The snapshot is empty. If the store is not, run `memwarden stores check`.")


def show_plan(planned: "StoreRollback") -> None:
    _show_steps(planned["items"])
    if planned["next"]:
        output.say(f"These are the first {len(planned['items'])}. With --json, all are listed.")
    output.say(f"Planned: {output.steps(planned)}.")


def roll_back(
    session: Session,
    tenant: str,
    send: Callable[..., "StoreRollback"],
    dry_run: bool,
    plan: str | None,
) -> None:
    done = send(dry_run=dry_run, plan=plan)
    if session.as_json:
        if done["next"]:
            which = (tenant, done["store"], done["plan"])
            steps = session.api.every(session.api.store_plan, *which, limit=1000)
            done |= {"items": list(steps), "next": None}
        output.print_json(done)
    elif dry_run:
        show_plan(done)
        output.say(f"To apply exactly this, give --plan {done['plan']} instead of --dry-run.")
    else:
        if done["items"]:
            _show_steps(done["items"])
        output.say(f"Rolled back: {output.steps(done)}.")
        where = shlex.join(["--tenant", tenant, "--store", done["store"]])
        output.say(f"To undo this: memwarden rollbacks undo {done['id']} {where}")
    if done["conflicts"] and not dry_run:
        raise typer.Exit(Exit.FOUND)


def end_with_moves(session: Session, moves: list["StoreMove"]) -> None:
    """Say what a switch did in each store, and exit with whether that was all."""
    for move in [] if session.as_json else moves:
        said = "{store}: {moved:,} record(s) moved out, {quarantined:,} now in quarantine."
        retry = "" if move["done"] else " The sweep tries again."
        output.say(f"{said.format(**move)} {move['detail'] or ''}".strip() + retry)
    if any(move["detail"] or not move["done"] for move in moves):
        raise typer.Exit(Exit.FOUND if all(move["done"] for move in moves) else Exit.UNCHECKED)


def note_what_waits(session: Session, tenant: str, incident_id: str) -> None:
    switch = session.api.incident(tenant, incident_id)["switch"]
    for move in session.api.moved_records(tenant, switch["id"])["items"] if switch else []:
        if move["quarantined"]:
            said = "{quarantined:,} record(s) go back into {store} when the switch ends."
            output.note(f"{said} To roll them back, add --store {{store}}.".format(**move))


@with_session
def move_records(
    session: Session,
    switch_id: Annotated[str, Argument(metavar="ID")],
    tenant: Tenant,
    quarantine: Quarantine = None,
) -> None:
    """Show what a switch has moved out of attached stores, or have it move more."""
    if quarantine:
        moves = session.api.move_records(tenant, switch_id, quarantine=quarantine)
    else:
        moves = session.api.moved_records(tenant, switch_id)
    if session.as_json or not moves["items"]:
        session.report(moves, "It has moved nothing out of any store.")
    end_with_moves(session, moves["items"])


@with_session
def list_quarantine(session: Session, store: StoreName, tenant: Tenant) -> None:
    """List the records that kill switches have moved out of a store."""
    found = session.api.every(session.api.store_quarantine, tenant, store)
    session.tabulate(found, ["entry", "id", "subject", "source", "state", "text", "detail"])


@with_session
def discard(session: Session, store: StoreName, entry: str, tenant: Tenant) -> None:
    """Delete a quarantined record, so that it never goes back into its store."""
    session.api.discard_store_record(tenant, store, entry)
    session.report({"entry": entry}, f"{entry} is discarded.")


def _show_steps(steps: list["StoreStep"]) -> None:
    for step in steps:
        if step["diff"] and step["outcome"] != "kept":
            output.print_diff(step["diff"])
    output.print_table(steps, ["id", "subject", "source", "outcome", "detail"])
