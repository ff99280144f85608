"""Commands for a tenant's rules, and for the review queue."""

import json
from importlib.resources import as_file, files
from pathlib import Path
from shutil import copytree, ignore_patterns
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from control.app.cli import output
from control.app.cli.commands import Commands
from control.app.cli.session import (
    DryRun,
    Session,
    Tenant,
    Yes,
    require_someone_to_ask,
)
from control.app.cli.status import Exit, UsageError

if TYPE_CHECKING:
    from memwarden.answers import Reconciled

policy = Commands(help="Read a tenant's gate rules, and try a draft.")
retention = Commands(help="Read retention rules, and sweep.")
quarantine = Commands(help="Review quarantined memory.")

SettingsFile = Annotated[Path, Option("--file", "-f", help="YAML with purposes, retention, gate.")]
FileTenant = Annotated[str | None, Option(help="The tenant's id, unless the file gives it.")]
Reference = Annotated[str, Argument(metavar="ID", help="As the list shows it.")]


def apply(
    session: Session,
    file: SettingsFile,
    tenant: FileTenant = None,
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Make a tenant's purposes, retention and gate rules match a file."""
    from control.app.cli.settings_file import read_settings

    tenant, settings = read_settings(file, tenant)
    outcome = session.api.apply(tenant, settings, dry_run=True)
    if not session.as_json:
        _show_changes(outcome)
    if outcome["changes"] and not dry_run:
        if not yes:
            refusal = "Nothing was changed. Confirm with --yes, or use --dry-run."
            require_someone_to_ask(refusal, as_json=session.as_json)
            typer.confirm("Apply these changes?", abort=True, err=True)
        outcome = session.api.apply(tenant, settings, plan=outcome["plan"])
    count = len(outcome["changes"])
    done = f"{count} change(s) {'planned' if dry_run else 'applied'}." if count else "No changes."
    session.report(outcome, done)


def _show_changes(plan: "Reconciled") -> None:
    for change in plan["changes"]:
        for sign, side, style in (("-", change["before"], "red"), ("+", change["after"], "green")):
            if side is not None:
                value = json.dumps(side, ensure_ascii=False)
                output.say(f"{sign} {change['path']}: {value}", style)
    if plan["ending"]:
        output.say(f"{plan['ending']} stored revision(s) would end at once, for good.", "bold")
    if old := plan["recalls_ending"]:
        unless = "unless a hold or an open incident keeps them"
        output.say(f"The next sweep would delete {old:,} logged recall(s), {unless}.", "bold")


@policy.command("show")
def show_policy(session: Session, tenant: Tenant) -> None:
    """Print the gate rules that are in force, as JSON."""
    output.print_json(session.api.policy(tenant))


@policy.command("versions")
def list_versions(session: Session, tenant: Tenant) -> None:
    """List the versions of the gate rules. With --json, each has its rules."""
    found = session.api.every(session.api.policy_versions, tenant)
    session.tabulate(found, ["version", "created_by", "created_at"])


@policy.command("shipped-rules")
def list_shipped_rules(session: Session, tenant: Tenant) -> None:
    """List the instruction rules that every tenant starts with."""
    session.tabulate(session.api.shipped_rules(tenant)["items"], ["id", "type"])


@policy.command("replay")
def replay_policy(session: Session, file: SettingsFile, tenant: FileTenant = None) -> None:
    """List the past writes that a file's gate rules would treat differently."""
    from control.app.cli.settings_file import read_settings

    tenant, settings = read_settings(file, tenant)
    if "gate" not in settings:
        raise UsageError(f"{file} has no gate section.")
    found = list(session.api.every(session.api.replay_policy, tenant, settings["gate"], limit=1000))
    session.tabulate(found, ["id", "revision", "was", "would_be", "reasons", "would_remove"])
    raise typer.Exit(Exit.FOUND if found else Exit.CLEAN)


@policy.command("export")
def export_policy(session: Session, folder: Path) -> None:
    """Write the shipped Rego and its data to a folder, for an OPA server to load."""
    try:
        with as_file(files("policies").joinpath("rego")) as shipped:
            copytree(shipped, folder, ignore=ignore_patterns("*_test.rego"), dirs_exist_ok=True)
    except OSError as error:
        raise UsageError(f"{folder} cannot be written: {error.strerror}.") from None
    session.report({"folder": str(folder)}, f"The policy is in {folder}.")


@retention.command("show")
def show_retention(session: Session, tenant: Tenant) -> None:
    """Print the retention rules, as JSON."""
    output.print_json(session.api.retention(tenant))


@retention.command("sweep")
def sweep(session: Session, tenant: Tenant) -> None:
    """Dispose now of what has expired or lost its consent."""
    swept = session.api.sweep(tenant)
    causes = "".join(f", {count} {cause}" for cause, count in sorted(swept["deleted"].items()))
    rest = "{soft_deleted} soft-deleted, {restored} restored, {embedded} embedded".format(**swept)
    said = f"Deleted {sum(swept['deleted'].values())} revision(s){causes}. {rest}."
    pruned = f" Deleted {swept['recalls']:,} logged recall(s)." if swept["recalls"] else ""
    session.report(swept, said + pruned)


@quarantine.command("list")
def list_quarantine(
    session: Session, tenant: Tenant, bank: Annotated[str | None, Option()] = None
) -> None:
    """List what waits for review."""
    found = session.api.every(session.api.quarantine, tenant, bank=bank)
    session.tabulate(found, ["id", "lapses_at", "source", "reasons", "text"])


@quarantine.command("release")
def release(session: Session, memory_id: Reference, tenant: Tenant) -> None:
    """Make a quarantined memory active and trusted."""
    released = session.api.release(tenant, memory_id)
    session.report(released, "{id} is active, as revision {revision}.".format(**released))


@quarantine.command("reject")
def reject(session: Session, memory_id: Reference, tenant: Tenant) -> None:
    """End a quarantined memory and all that derives from it."""
    rejected = session.api.reject(tenant, memory_id)
    session.report(rejected, "{id} revision {revision} is rejected.".format(**rejected))
