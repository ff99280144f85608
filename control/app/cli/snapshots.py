"""Commands for snapshots of banks and attached stores, and for what changed since one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from control.app.cli import output, times
from control.app.cli.commands import Commands
from control.app.cli.session import Json, Session, Tenant
from control.app.cli.status import UsageError

if TYPE_CHECKING:
    from memwarden.answers import StoreSnapshot

snapshots = Commands(help="Take, schedule, list and delete snapshots.")

Listing = Callable[..., Any]  # of a bank or of a store
AnyBank = Annotated[str | None, Option(help="The bank's name. By default, every bank.")]
Store = Annotated[str | None, Option(help="An attached store's name, instead of a bank.")]


@dataclass
class BankOrStore:
    bank: Annotated[str | None, Option(help="The bank's name.")] = None
    store: Store = None

    def __post_init__(self) -> None:
        if (self.bank is None) == (self.store is None):
            raise UsageError("Give either --bank or --store.")
        self.name = self.bank or self.store or ""


@snapshots.command("create")
def take_snapshot(
    session: Session,
    tenant: Tenant,
    bank: AnyBank = None,
    store: Store = None,
    name: Annotated[str | None, Option()] = None,
    keep_days: Annotated[int | None, Option(help="By default, until it is deleted.")] = None,
) -> None:
    """Take a snapshot and print its id."""
    new: Json = {"name": name, "keep_days": keep_days}
    if store is not None:
        snapshot = session.api.snapshot_store(tenant, BankOrStore(bank, store).name, **new)
        session.report(snapshot, snapshot["id"])
        _note_gaps(snapshot)
    elif bank is None:
        taken = session.api.snapshot_all(tenant, **new)
        session.tabulate(taken["items"], ["id", "bank", "expires_at"])
    else:
        of_bank = session.api.snapshot(tenant, bank, **new)
        session.report(of_bank, of_bank["id"])


@snapshots.command("list")
def list_snapshots(session: Session, tenant: Tenant, of: BankOrStore) -> None:
    """List the snapshots of a bank or a store."""
    listing: Listing = session.api.store_snapshots if of.store else session.api.snapshots
    columns = ["id", "name", *(["records"] if of.store else []), "created_at", "expires_at"]
    session.tabulate(session.api.every(listing, tenant, of.name), columns)


@snapshots.command("delete")
def delete_snapshot(
    session: Session,
    snapshot_id: Annotated[str, Argument(metavar="ID")],
    tenant: Tenant,
    of: BankOrStore,
) -> None:
    """Delete a snapshot."""
    delete = session.api.delete_store_snapshot if of.store else session.api.delete_snapshot
    delete(tenant, of.name, snapshot_id)
    session.report({"id": snapshot_id}, f"Snapshot {snapshot_id} is deleted.")


@snapshots.command("schedule")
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
def list_schedules(session: Session, tenant: Tenant) -> None:
    """List the schedules."""
    found = session.api.every(session.api.snapshot_schedules, tenant)
    session.tabulate(found, ["name", "bank", "store", "every_minutes", "keep_days", "last_run_at"])


@snapshots.command("unschedule")
def unschedule(session: Session, name: str, tenant: Tenant) -> None:
    """End a schedule. Its snapshots stay until they expire."""
    session.api.unschedule_snapshots(tenant, name)
    session.report({"name": name}, f"Schedule {name} has ended.")


def diff(
    session: Session,
    tenant: Tenant,
    since: Annotated[str, Option("--from", help="A snapshot's id.")],
    of: BankOrStore,
    to: Annotated[str | None, Option(help="A snapshot's id. By default, now.")] = None,
    text: Annotated[bool, Option("--text", help="Show how the texts differ.")] = False,
) -> None:
    """List the memories, or a store's records, that changed since a snapshot."""
    listing: Listing = session.api.diff_store if of.store else session.api.diff
    found = session.api.every(listing, tenant, of.name, since=since, to=to, text=text, limit=1000)
    if session.as_json or not text:
        session.tabulate(found, ["id", "change", *(["subject", "source"] if of.store else [])])
        return
    for each in found:
        output.print_diff(
            each["diff"] or f"{each['id']} was {each['change']}; there is no text to show."
        )


def _note_gaps(snapshot: "StoreSnapshot") -> None:
    if count := snapshot["unowned"]:
        output.note(f"{count:,} record(s) name no subject, so no person's erasure reaches them.")
    if count := snapshot["oversized"]:
        output.note(f"{count:,} record(s) are too large or no regular file, and cannot come back.")
    if not snapshot["records"]:
        output.note("The snapshot is empty. If the store is not, run `memwarden stores check`.")
