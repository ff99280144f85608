"""Commands: run an audit, and deal with what it finds."""

import json
import time
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from control.app.cli import output
from control.app.cli.auditlog import audit
from control.app.cli.commands import Commands
from control.app.cli.session import Session, Tenant
from control.app.cli.status import Exit

if TYPE_CHECKING:
    from memwarden.answers import AuditFinding

findings = Commands(help="List, acknowledge and accept what audits have found.")

POLL_SECONDS = 0.25
FindingId = Annotated[str, Argument(metavar="ID", help="The finding's id.")]
_STYLES = {"critical": "bold red", "warning": "yellow", "advice": ""}
_ENDINGS = {
    "clean": (Exit.CLEAN, "Clean."),
    "found": (Exit.FOUND, "Something was found."),
    "unchecked": (Exit.UNCHECKED, "Something could not be checked."),
}


@audit.command("run")
def run_audit(
    session: Session,
    tenant: Tenant,
    check: Annotated[list[str] | None, Option(help="Make only this check. Repeatable.")] = None,
) -> None:
    """Audit a tenant now, and erase again whatever came back."""
    api, checks = session.api, [each.strip().lower().replace("-", "_") for each in check or []]
    with output.progress() as doing:
        if session.url is None:
            run = session.local.audit(tenant, checks, lambda name: doing(f"Checking {name}"))
        else:
            run = api.start_audit(tenant, checks=checks)
            doing("Waiting for the server")
        while not run["finished_at"]:
            time.sleep(POLL_SECONDS)
            run = api.audit_run(tenant, run["id"])
    found = list(api.every(api.findings, tenant, run=run["id"]))
    found.sort(key=lambda each: list(_STYLES).index(each["severity"]))
    status, ending = _ENDINGS[run["status"]]
    if session.as_json:
        output.print_json({"items": found, "next": None, "run": run})
    else:
        rows = ({**each, "check": each["name"]} for each in run["checks"])
        output.print_table(rows, ["check", "outcome", "detail"])
        for finding in found:
            output.say("")
            _describe(finding)
        output.say("")
        output.say(ending, "bold")
    raise typer.Exit(status)


@audit.command("runs")
def list_runs(session: Session, tenant: Tenant) -> None:
    """List a tenant's audits."""
    found = session.api.every(session.api.audit_runs, tenant)
    session.tabulate(found, ["id", "status", "started_by", "started_at", "finished_at"])


@findings.command("list")
def list_findings(
    session: Session,
    tenant: Tenant,
    resolved: Annotated[bool, Option("--all", help="Include those that are resolved.")] = False,
) -> None:
    """List a tenant's findings."""
    state = None if resolved else "unresolved"
    found = session.api.every(session.api.findings, tenant, state=state)
    session.tabulate(found, ["id", "severity", "state", "kind", "store", "detail"])


@findings.command("show")
def show_finding(session: Session, finding: FindingId, tenant: Tenant) -> None:
    """Show a finding with its evidence."""
    session.show(session.api.finding(tenant, finding), _describe_in_full)


@findings.command()
def acknowledge(session: Session, finding: FindingId, tenant: Tenant) -> None:
    """Record that you are dealing with a finding."""
    session.report(session.api.acknowledge_finding(tenant, finding), "Acknowledged.")


@findings.command()
def accept(
    session: Session,
    finding: FindingId,
    tenant: Tenant,
    reason: Annotated[str, Option(help="Why. Auditors read it, so name nobody.")],
    days: Annotated[int | None, Option(help="For so long. By default, with no end.")] = None,
) -> None:
    """Stop a finding from counting against audits, unless it gets worse."""
    accepted = session.api.accept_finding(tenant, finding, reason=reason, days=days)
    session.report(accepted, "Accepted.")


def _describe(finding: "AuditFinding") -> None:
    where = f" in {finding['store']}" if finding["store"] else ""
    heading = f"{finding['severity']}: {finding['check']}/{finding['kind']}{where}"
    output.say(f"{heading} ({finding['id']}, {finding['state']})", _STYLES[finding["severity"]])
    output.say(f"  {finding['detail']}")
    output.say(f"  Remedy: {finding['remedy']}")


def _describe_in_full(finding: "AuditFinding") -> None:
    _describe(finding)
    for name in ("first_seen_at", "last_seen_at", "handled_by", "reason", "accepted_until"):
        if finding[name]:
            output.say(f"  {name.replace('_', ' ').capitalize()}: {finding[name]}")
    output.say(f"  Evidence: {json.dumps(finding['evidence'])}")
