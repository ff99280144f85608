"""Commands for snapshots of governed memory, and for what changed since one."""

from typing import Annotated

import typer
from typer import Argument, Option

from control.cli import output, times
from control.cli.session import Bank, Session, Tenant, with_session

snapshots = typer.Typer(help="Take, schedule, list and delete snapshots.")

AnyBank = Annotated[str | None, Option(help="The bank's name. By default, every bank.")]


@snapshots.command("create")
@with_session
def take_snapshot(
    session: Session,
    tenant: Tenant,
    bank: AnyBank = None,
    name: Annotated[str | None, Option()] = None,
    keep_days: Annotated[int | None, Option(help="By default, until it is deleted.")] = None,
) -> None:
    """Take a snapshot and print its id."""
    if bank is None:
        taken = session.api.snapshot_all(tenant, name=name, keep_days=keep_days)
        session.tabulate(taken["items"], ["id", "bank", "expires_at"])
    else:
        snapshot = session.api.snapshot(tenant, bank, name=name, keep_days=keep_days)
        session.report(snapshot, snapshot["id"])


@snapshots.command("list")
@with_session
def list_snapshots(session: Session, tenant: Tenant, bank: Bank) -> None:
    """List a bank's snapshots."""
    found = session.api.every(session.api.snapshots, tenant, bank)
    session.tabulate(found, ["id", "name", "created_at", "expires_at"])


@snapshots.command("delete")
@with_session
def delete_snapshot(
    session: Session,
    snapshot_id: Annotated[str, Argument(metavar="ID")],
    tenant: Tenant,
    bank: Bank,
) -> None:
    """Delete a snapshot."""
    session.api.delete_snapshot(tenant, bank, snapshot_id)
    session.report({"id": snapshot_id}, f"Snapshot {snapshot_id} is deleted.")


@snapshots.command("schedule")
@with_session
def schedule(
    session: Session,
    name: str,
    tenant: Tenant,
    every: Annotated[int, Option(parser=times.minutes, metavar="SPAN", help="As in 1h or 1d.")],
    keep_days: Annotated[int, Option(help="How long each snapshot is kept.")],
    bank: AnyBank = None,
) -> None:
    """Have the sweep take snapshots."""
    saved = session.api.schedule_snapshots(
        tenant, name, every_minutes=every, keep_days=keep_days, bank=bank
    )
    session.report(saved, f"Schedule {name} is set. The next sweep takes its first snapshot.")


@snapshots.command("schedules")
@with_session
def list_schedules(session: Session, tenant: Tenant) -> None:
    """List the schedules."""
    found = session.api.every(session.api.snapshot_schedules, tenant)
    session.tabulate(found, ["name", "bank", "every_minutes", "keep_days", "last_run_at"])


@snapshots.command("unschedule")
@with_session
def unschedule(session: Session, name: str, tenant: Tenant) -> None:
    """End a schedule. Its snapshots stay until they expire."""
    session.api.unschedule_snapshots(tenant, name)
    session.report({"name": name}, f"Schedule {name} has ended.")


@with_session
def diff(
    session: Session,
    tenant: Tenant,
    bank: Bank,
    since: Annotated[str, Option("--from", help="A snapshot's id.")],
    to: Annotated[str | None, Option(help="A snapshot's id. By default, now.")] = None,
    text: Annotated[bool, Option("--text", help="Show how the texts differ.")] = False,
) -> None:
    """List the memories that changed since a snapshot."""
    api = session.api
    found = api.every(api.diff, tenant, bank, since=since, to=to, text=text, limit=1000)
    if session.as_json or not text:
        session.tabulate(found, ["id", "change"])
        return
    for each in found:
        output.print_diff(each["diff"] or f"{each['id']} was {each['change']}; no text differs.")
