"""Commands for legal holds and for the register of outside places."""

from contextlib import suppress
from datetime import date, datetime
from typing import Annotated, Literal

from typer import Argument, Option

from control.app.cli import output, times
from control.app.cli.commands import Commands
from control.app.cli.session import Session, Tenant
from control.base import clock

holds = Commands(help="Place, list and release legal holds.")
register = Commands(help="Keep the register of outside backups and manual steps.")


@holds.command("create")
def place_hold(
    session: Session,
    tenant: Tenant,
    reason: Annotated[str, Option(help="Why, for whoever releases it.")],
    subject: Annotated[str | None, Option(help="Any id of the person, or an address.")] = None,
    bank: Annotated[str | None, Option()] = None,
    source: Annotated[str | None, Option(help="A source's id.")] = None,
    ends_at: Annotated[str | None, times.future("When it is released by itself.")] = None,
) -> None:
    """Stop erasure, expiry and key destruction for a subject, a bank or a source."""
    hold = session.api.place_hold(
        tenant, reason=reason, subject=subject, bank=bank, source=source, ends_at=ends_at
    )
    session.report(hold, hold["id"])
    if hold["unbound_stores"]:
        output.note(f"It does not bind {', '.join(hold['unbound_stores'])}.")
    if cause := hold.get("unfollowed"):
        output.note(f"It is placed, but {cause}. Until that is mended, nothing is destroyed.")
    if deleting := hold.get("deleting_stores"):
        output.note(f"An erasure had begun to delete in {', '.join(deleting)}, and may finish.")


@holds.command("list")
def list_holds(session: Session, tenant: Tenant) -> None:
    """List holds, released ones included."""
    found = session.api.every(session.api.holds, tenant)
    session.tabulate(found, ["id", "scope", "target", "reason", "ends_at", "released_at"])


@holds.command("release")
def release_hold(
    session: Session, hold_id: Annotated[str, Argument(metavar="ID")], tenant: Tenant
) -> None:
    """Release a hold. The erasures that it stopped resume."""
    session.api.release_hold(tenant, hold_id)
    session.run_jobs()
    session.report({"id": hold_id}, f"Hold {hold_id} is released.")
    output.note("`memwarden erasures list` shows how the erasures that it stopped now stand.")


@register.command("add")
def register_place(
    session: Session,
    name: str,
    tenant: Tenant,
    kind: Annotated[Literal["backup", "manual"], Option()],
    retention_days: Annotated[int | None, Option(help="For a series of backups.")] = None,
    expires_at: Annotated[
        str | None, Option(help="For a single backup, as in 2030-01-31 or 2030-01-31T12:00:00Z.")
    ] = None,
    instructions: Annotated[str | None, Option(help="For a manual step.")] = None,
) -> None:
    """Enter a place that memwarden cannot reach, which every later erasure accounts for."""
    with suppress(ValueError):  # a backup may still be there on its last day
        expires_at = f"{date.fromisoformat(expires_at or '')}T23:59:59Z"
    place = session.api.register_place(
        tenant,
        name,
        kind=kind,
        retention_days=retention_days,
        expires_at=expires_at,
        instructions=instructions,
    )
    ends = place["expires_at"]
    if ends and datetime.fromisoformat(ends) <= clock.now():
        session.report(place, f"{kind}:{name} has expired already, so no erasure lists it.")
    else:
        session.report(place, f"Erasures now account for {kind}:{name}.")


@register.command("list")
def list_register(session: Session, tenant: Tenant) -> None:
    """List the register."""
    found = session.api.every(session.api.register, tenant)
    session.tabulate(found, ["name", "kind", "retention_days", "expires_at", "instructions"])


@register.command("remove")
def unregister_place(session: Session, name: str, tenant: Tenant) -> None:
    """Take an entry out of the register."""
    session.api.unregister_place(tenant, name)
    session.report({"name": name}, f"{name} is out of the register.")
