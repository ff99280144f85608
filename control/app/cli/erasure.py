"""Commands for privacy officers."""

import json
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from control.app.cli import hits, output, walks
from control.app.cli.commands import Commands
from control.app.cli.session import (
    DryRun,
    Json,
    Session,
    Subject,
    Tenant,
    Yes,
    require_someone_to_ask,
)
from control.app.cli.status import Exit, UsageError, of_erasure

if TYPE_CHECKING:
    from memwarden.answers import Erasure

erasures = Commands(help="Follow, attest and replay erasures, and reopen subjects.")
ErasureId = Annotated[str, Argument(metavar="ID", help="The erasure's id.")]

_STEPS = {
    "find": "Finding records in",
    "delete": "Deleting from",
    "cross_check": "Cross-checking",
    "purge": "Purging",
    "verify": "Verifying",
}


def erase(
    *,
    session: Session,
    tenant: Tenant,
    subject: Annotated[str | None, Option(help="The person's id. Give this, or an --id.")] = None,
    decisions: hits.Decisions,
    dry_run: DryRun = False,
    yes: Yes = False,
    receipt: Annotated[Path | None, Option(help="Write the signed receipt to this file.")] = None,
) -> None:
    """Erase a person from every store of a tenant."""
    asked = {"subject": subject, **decisions.body()}
    if subject is None and not decisions.id_:
        raise UsageError("Say whom to erase, with --subject or --id TYPE=VALUE.")
    if receipt and dry_run:
        raise UsageError("A dry run has no receipt. Leave out --receipt.")
    if receipt and not _can_write(receipt):
        raise UsageError(f"The receipt cannot be written to {receipt}. Nothing was erased.")
    if not (yes or dry_run):
        refusal = "An erasure cannot be undone. Confirm with --yes, or use --dry-run."
        require_someone_to_ask(refusal, as_json=session.as_json)
        show(_run(session, tenant, asked, dry_run=True), as_json=False)
        typer.confirm("Erase this person for good?", abort=True, err=True)

    erasure = _run(session, tenant, asked, dry_run=dry_run)
    show(erasure, as_json=session.as_json)
    if receipt and erasure["status"] != "running":
        receipt.write_text(json.dumps(session.api.receipt(tenant, erasure["id"]), indent=2) + "\n")
        output.note(f"The receipt is in {receipt}.")
    raise typer.Exit(of_erasure(erasure))


def _can_write(file: Path) -> bool:
    if file.exists():
        return not file.is_dir() and os.access(file, os.W_OK)
    return file.parent.is_dir() and os.access(file.parent, os.W_OK)


def _run(session: Session, tenant: str, asked: Json, *, dry_run: bool) -> "Erasure":
    with output.progress() as doing:

        def watch(store: str, step: str) -> None:
            if step in ("find", "cross_check") or not dry_run:
                doing(f"{_STEPS[step]} {store}")

        def follow(erasure: "Erasure") -> None:
            # Each step visits the stores in turn, so the last one at the furthest step is at work.
            busy = [store for store in erasure["stores"] if store["step"] in _STEPS]
            if busy:
                now = max(busy, key=lambda each: ([*_STEPS].index(each["step"]), each["name"]))
                watch(now["name"], now["step"])

        if session.url is None:
            return session.local.erase(tenant, **asked, dry_run=dry_run, watch=watch)
        return session.api.erase(tenant, **asked, dry_run=dry_run, on_progress=follow)


def show(erasure: Mapping[str, Any], *, as_json: bool) -> None:
    """An erasure as the API gives it, or the fewer fields of its receipt."""
    if len(erasure["stores"]) == 1:
        output.note("The tenant has no attached stores, so only governed memory is covered.")
    if as_json:
        output.print_json(erasure)
        return
    walks.show(erasure.get("walk"))
    output.print_table(erasure["stores"], ["name", "mode", "state", "found", "remaining", "detail"])
    hits.show_counts(erasure["stores"])
    walks.show_stops(erasure.get("walk"))
    hits.show(erasure["stores"])
    output.say(f"Erasure {erasure['id']} is {erasure['status']}.", "bold")
    if erasure.get("summary"):
        output.say(erasure["summary"], "yellow")
    if erasure.get("waits_for_key"):
        output.say("It goes on once the tenant's key is enabled.")
    unfinished = [each for each in erasure["stores"] if each["state"] in ("unchecked", "remaining")]
    if erasure["status"] == "incomplete" and all(each["kind"] == "manual" for each in unfinished):
        output.say("Once the manual steps are done, confirm each with `memwarden erasures attest`.")
    elif unfinished and all((each.get("cross_check") or {}).get("deferred") for each in unfinished):
        output.say("The next audit finishes it. `memwarden audit run` starts one now.")
    elif erasure["status"] == "incomplete":
        output.say("Mend what the details name, then run the same erasure again.")
    if times := [store["resumes_at"] for store in erasure["stores"] if store.get("resumes_at")]:
        output.say(f"From {min(times)[:19]}Z, a server or `erasures resume` takes it up again.")


def signing_key(session: Session) -> None:
    """Print the public key that verifies receipts, as PEM. Earlier keys follow it."""
    pem = session.api.signing_key()
    print(json.dumps({"pem": pem}) if session.as_json else pem.rstrip())


@erasures.command("list")
def list_erasures(session: Session, tenant: Tenant) -> None:
    """List a tenant's erasures."""
    found = session.api.every(session.api.erasures, tenant)
    session.tabulate(found, ["id", "status", "attempt", "opened_at", "finished_at"])


@erasures.command("show")
def show_erasure(session: Session, erasure_id: ErasureId, tenant: Tenant) -> None:
    """Show an erasure's verdicts."""
    erasure = session.api.erasure(tenant, erasure_id)
    show(erasure, as_json=session.as_json)
    raise typer.Exit(of_erasure(erasure))


@erasures.command("receipt")
def print_receipt(session: Session, erasure_id: ErasureId, tenant: Tenant) -> None:
    """Print an erasure's signed receipt."""
    output.print_json(session.api.receipt(tenant, erasure_id))


@erasures.command("resume")
def resume(session: Session) -> None:
    """Finish erasures that were interrupted or had to wait. A server does so by itself."""
    session.run_jobs()
    session.report({}, "What was due is done." if session.url is None else "The server sees to it.")


@erasures.command("decide")
def decide(
    session: Session, erasure_id: ErasureId, tenant: Tenant, decisions: hits.Decisions
) -> None:
    """Settle the hits of an incomplete erasure, and run it again."""
    session.api.decide(tenant, erasure_id, **decisions.body())
    _conclude(session, tenant, erasure_id)


@erasures.command("attest")
def attest(
    session: Session,
    erasure_id: ErasureId,
    tenant: Tenant,
    store: Annotated[str, Option(help="The manual step, as in manual:crm, or the store.")],
    by: Annotated[str, Option(help="Who did it. The name goes into the receipt.")],
) -> None:
    """Confirm a manual step of an erasure, or that the subject has no id in a store."""
    session.api.attest(tenant, erasure_id, store=store, by=by)
    _conclude(session, tenant, erasure_id)


@erasures.command("replay")
def replay(
    session: Session, tenant: Tenant, store: Annotated[str, Option(help="Its name in the config.")]
) -> None:
    """Apply past erasures again to an attached store that was restored."""
    replayed = session.api.replay_erasures(tenant, store)
    cases = ended(session, tenant, replayed["erasures"])
    visits = [
        {"id": erasure["id"], "status": erasure["status"], **each}
        for erasure in cases
        for each in erasure["stores"]
        if each["name"] == store
    ]
    session.tabulate(visits, ["id", "status", "state", "remaining", "detail"])
    if replayed["reopened"]:
        output.note(f"{replayed['reopened']} reopened identifier(s) were passed over.")
    raise typer.Exit(max(map(of_erasure, cases), default=Exit.CLEAN))


def offboard(
    session: Session,
    tenant: Annotated[str, Argument(metavar="ID")],
    confirm: Annotated[str, Option(help="The tenant's id, once more.")],
) -> None:
    """Erase a tenant from every store and destroy its key. It cannot be undone."""
    output.note("The key is destroyed last. `memwarden keys show` tells how that stands.")
    _conclude(session, tenant, session.api.offboard(tenant, confirm=confirm)["id"])


def _conclude(session: Session, tenant: str, erasure_id: str) -> None:
    [erasure] = ended(session, tenant, [erasure_id])
    show(erasure, as_json=session.as_json)
    raise typer.Exit(of_erasure(erasure))


def ended(session: Session, tenant: str, erasure_ids: list[str]) -> list["Erasure"]:
    session.run_jobs()
    cases = []
    for erasure_id in erasure_ids:
        erasure = session.api.erasure(tenant, erasure_id)
        while session.url and erasure["status"] == "running" and not erasure["waits_for_key"]:
            time.sleep(0.2)
            erasure = session.api.erasure(tenant, erasure_id)
        cases.append(erasure)
    return cases


@erasures.command("reopen")
def reopen(
    session: Session,
    tenant: Tenant,
    subject: Subject,
    type_: Annotated[str | None, Option("--type", help="That of the id, such as session.")] = None,
) -> None:
    """Accept writes about an erased subject again. Nothing comes back."""
    session.report(session.api.reopen(tenant, subject, type=type_), "The subject is reopened.")
