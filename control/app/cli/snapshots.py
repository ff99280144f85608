"""Commands for snapshots of banks and attached stores, and for what changed since one."""

from typing import Annotated

import typer
from typer import Argument, Option

from control.app.cli import captures, output, times
from control.app.cli.captures import OneBank, Store
from control.app.cli.session import Session, Tenant, with_session

snapshots = typer.Typer(help="Take, schedule, list and delete snapshots.")

AnyBank = Annotated[str | None, Option(help="The bank's name. By default, every bank.")]


@snapshots.command("create")
@with_session
def take_snapshot(
    session: Session,
    tenant: Tenant,
    bank: AnyBank = None,
    store: Store = None,
    name: Annotated[str | None, Option()] = None,
    keep_days: Annotated[int | None, Option(help="By default, until it is deleted.")] = None,
) -> None:
    """Take a snapshot and print its id."""
    if store is not None:
        captures.require_one(bank, store)
        snapshot = session.api.snapshot_store(tenant, store, name=name, keep_days=keep_days)
        session.report(snapshot, snapshot["id"])
        captures.note_gaps(snapshot)
    elif bank is None:
        taken = session.api.snapshot_all(tenant, name=name, keep_days=keep_days)
        session.tabulate(taken["items"], ["id", "bank", "expires_at"])
    else:
        of_bank = session.api.snapshot(tenant, bank, name=name, keep_days=keep_days)
        session.report(of_bank, of_bank["id"])


@snapshots.command("list")
@with_session
def list_snapshots(
    session: Session, tenant: Tenant, bank: OneBank = None, store: Store = None
) -> None:
    """List the snapshots of a bank or a store."""
    api, name = session.api, captures.require_one(bank, store)
    found = (
        api.every(api.store_snapshots, tenant, name)
        if store
        else api.every(api.snapshots, tenant, name)
    )
    session.tabulate(found, ["id", "name", *["records"] * bool(store), "created_at", "expires_at"])


@snapshots.command("delete")
@with_session
def delete_snapshot(
    session: Session,
    snapshot_id: Annotated[str, Argument(metavar="ID")],
    tenant: Tenant,
    bank: OneBank = None,
    store: Store = None,
) -> None:
    """Delete a snapshot."""
    name = captures.require_one(bank, store)
    delete = session.api.delete_store_snapshot if store else session.api.delete_snapshot
    delete(tenant, name, snapshot_id)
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
    store: Store = None,
) -> None:
    """Have the sweep take snapshots."""
    saved = session.api.schedule_snapshots(
        tenant, name, every_minutes=every, keep_days=keep_days, bank=bank, store=store
    )
    session.report(saved, f"Schedule {name} is set. The next sweep takes its first snapshot.")


@snapshots.command("schedules")
@with_session
def list_schedules(session: Session, tenant: Tenant) -> None:
    """List the schedules."""
    found = session.api.every(session.api.snapshot_schedules, tenant)
    session.tabulate(found, ["name", "bank", "store", "every_minutes", "keep_days", "last_run_at"])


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
    since: Annotated[str, Option("--from", help="A snapshot's id.")],
    bank: OneBank = None,
    store: Store = None,
    to: Annotated[str | None, Option(help="A snapshot's id. By default, now.")] = None,
    text: Annotated[bool, Option("--text", help="Show how the texts differ.")] = False,
) -> None:
    """List the memories, or a store's records, that changed since a snapshot."""
    name, api = captures.require_one(bank, store), session.api
    how = {"since": since, "to": to, "text": text, "limit": 1000}
    found = (
        api.every(api.diff_store, tenant, name, **how)
        if store
        else api.every(api.diff, tenant, name, **how)
    )
    if session.as_json or not text:
        session.tabulate(found, ["id", "change", *(["subject", "source"] if store else [])])
        return
    for each in found:
        output.print_diff(
            each["diff"] or f"{each['id']} was {each['change']}; there is no text to show."
        )
