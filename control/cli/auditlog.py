"""Commands for auditors."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from control.cli import output
from control.cli.erasure import public_key
from control.cli.session import Session, Tenant, read_file, with_session
from control.cli.status import Exit

audit = typer.Typer(help="Read and verify the audit log.")


@audit.command("events")
@with_session
def list_events(
    session: Session,
    tenant: Tenant,
    after: Annotated[str | None, Option(help="Start after this sequence number.")] = None,
) -> None:
    """List a tenant's audit events."""
    found = session.api.every(session.api.audit_events, tenant, after=after, limit=1000)
    session.tabulate(found, ["seq", "time", "actor", "action", "facts"])


@audit.command("checkpoint")
@with_session
def print_checkpoint(session: Session, tenant: Tenant) -> None:
    """Print a signed checkpoint. Keep it where the server cannot reach it."""
    head = session.api.audit_checkpoint(tenant)
    if session.as_json:
        output.print_json(head)
    else:
        print(head["checkpoint"], end="")


@audit.command("verify")
@with_session
def verify_log(
    session: Session,
    tenant: Tenant,
    checkpoint: Annotated[
        Path | None, Option(help="An earlier checkpoint, which the log must extend.")
    ] = None,
    key: Annotated[Path | None, Option(help="The public key. By default, the server's.")] = None,
) -> None:
    """Rebuild the tree from every event, and compare it with the signed checkpoints."""
    from audit.checkpoint import open_checkpoint
    from audit.merkle import ProofError
    from audit.verify import verify_events

    api = session.api
    public = public_key(read_file(key) if key else api.signing_key().encode())
    head = api.audit_checkpoint(tenant)
    notes = [head["checkpoint"]]
    if checkpoint:
        notes.append(read_file(checkpoint).decode("utf-8-sig", "replace"))
    try:
        with output.progress() as doing:
            doing(f"Reading {head['size']:,} events")
            events = api.every(api.audit_events, tenant, limit=1000)
            verify_events(events, *(open_checkpoint(note, public) for note in notes))
    except ProofError as error:
        session.report({"valid": False, "detail": str(error)}, f"Not verified: {error}.")
        raise typer.Exit(Exit.FOUND) from None
    session.report({"valid": True, "size": head["size"]}, f"Verified {head['size']:,} events.")
