"""Commands for the records that kill switches move out of attached stores."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from control.app.cli import output
from control.app.cli.session import Session, Tenant
from control.app.cli.status import Exit

if TYPE_CHECKING:
    from memwarden.answers import StoreMove

StoreName = Annotated[str, Argument(metavar="STORE", help="Its name in the config.")]
Quarantine = Annotated[
    list[str] | None,
    Option(metavar="STORE", help="Move the source's records out of this store, or '*' for all."),
]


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


def list_quarantine(session: Session, store: StoreName, tenant: Tenant) -> None:
    """List the records that kill switches have moved out of a store."""
    found = session.api.every(session.api.store_quarantine, tenant, store)
    session.tabulate(found, ["entry", "id", "subject", "source", "state", "text", "detail"])


def discard(session: Session, store: StoreName, entry: str, tenant: Tenant) -> None:
    """Delete a quarantined record, so that it never goes back into its store."""
    session.api.discard_store_record(tenant, store, entry)
    session.report({"entry": entry}, f"{entry} is discarded.")
