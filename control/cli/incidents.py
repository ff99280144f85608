"""Commands for incident responders."""

from typing import Annotated, Literal

import typer
from typer import Argument, Option

from control.cli import output
from control.cli.session import Bank, DryRun, Session, Tenant, with_session

switches = typer.Typer(help="Throw, list and lift kill switches.")
snapshots = typer.Typer(help="Take and list snapshots of a bank.")


@switches.command("create")
@with_session
def throw_switch(
    session: Session,
    tenant: Tenant,
    scope: Annotated[Literal["source", "writer", "memory", "bank", "tenant_writes"], Option()],
    reason: Annotated[str, Option(help="Why, for whoever lifts it.")],
    target: Annotated[
        str | None, Option(help="A source's id, a token's name, a memory's id or a bank.")
    ] = None,
) -> None:
    """Refuse a target's writes, and hide its memories and all that derives from them."""
    switch = session.api.kill(tenant, scope=scope, target=target, reason=reason)
    reach = f" It names {switch['matches']} revision(s) directly." if target else ""
    session.report(switch, f"Switch {switch['id']} is on.{reach} It binds governed memory only.")


@switches.command("list")
@with_session
def list_switches(session: Session, tenant: Tenant) -> None:
    """List kill switches, lifted ones included."""
    found = session.api.every(session.api.kill_switches, tenant)
    session.tabulate(found, ["id", "scope", "target", "reason", "lifted_at"])


@switches.command("lift")
@with_session
def lift_switch(
    session: Session, switch_id: Annotated[str, Argument(metavar="ID")], tenant: Tenant
) -> None:
    """Lift a kill switch."""
    session.api.lift(tenant, switch_id)
    session.report({"id": switch_id}, f"Switch {switch_id} is lifted.")


@snapshots.command("create")
@with_session
def take_snapshot(
    session: Session, tenant: Tenant, bank: Bank, name: Annotated[str | None, Option()] = None
) -> None:
    """Take a snapshot and print its id."""
    snapshot = session.api.snapshot(tenant, bank, name=name)
    session.report(snapshot, snapshot["id"])


@snapshots.command("list")
@with_session
def list_snapshots(session: Session, tenant: Tenant, bank: Bank) -> None:
    """List a bank's snapshots."""
    found = session.api.every(session.api.snapshots, tenant, bank)
    session.tabulate(found, ["id", "name", "created_at"])


@with_session
def diff(
    session: Session,
    tenant: Tenant,
    bank: Bank,
    since: Annotated[str, Option("--from", help="A snapshot's id.")],
    to: Annotated[str | None, Option(help="A snapshot's id. By default, now.")] = None,
) -> None:
    """List the memories that changed since a snapshot."""
    found = session.api.every(session.api.diff, tenant, bank, since=since, to=to, limit=1000)
    session.tabulate(found, ["id", "change"])


@with_session
def rollback(
    session: Session,
    tenant: Tenant,
    bank: Bank,
    to: Annotated[
        str | None, Option(help="Return to this snapshot. With an origin, start from it.")
    ] = None,
    source: Annotated[str | None, Option(help="Undo this source's writes.")] = None,
    writer: Annotated[str | None, Option(help="Undo this writer's writes.")] = None,
    dry_run: DryRun = False,
) -> None:
    """Return a bank to a snapshot, or undo one origin's writes."""
    done = session.api.rollback(tenant, bank, to=to, source=source, writer=writer, dry_run=dry_run)
    counts = "{removed} removed, {restored} restored, {conflicts} in conflict".format(**done)
    session.report(done, f"{'Planned' if dry_run else 'Rolled back'}: {counts}.")
    if done["undo"] and not session.as_json:
        output.say(f"To undo this, roll back to {done['undo']}.")
