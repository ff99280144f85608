"""Commands for auditors."""

import json
import sys
from collections.abc import Iterator
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from control.app.cli import files, output, times
from control.app.cli.commands import Commands
from control.app.cli.files import read_file, read_text
from control.app.cli.proofs import Checkpoints, exit_unless_proven, public_key
from control.app.cli.session import Session, Tenant
from control.app.cli.status import UsageError

if TYPE_CHECKING:
    from audit.export import Verified
    from audit.keys import Trusted
    from memwarden.answers import SignedHead

audit = Commands(help="Run audits, and read and verify the audit log.")


@audit.command("events")
def list_events(
    session: Session,
    tenant: Tenant,
    after: Annotated[str | None, Option(help="Start after this sequence number.")] = None,
) -> None:
    """List a tenant's audit events."""
    found = session.api.every(session.api.audit_events, tenant, after=after, limit=1000)
    session.tabulate(found, ["seq", "time", "actor", "action", "facts"])


@audit.command("checkpoint")
def print_checkpoint(session: Session, tenant: Tenant) -> None:
    """Print a signed checkpoint. Keep it where the server cannot reach it."""
    session.show(session.api.audit_checkpoint(tenant), lambda e: print(e["checkpoint"], end=""))


@audit.command("export")
def export_log(
    session: Session,
    file: Annotated[Path, Argument(help="The JSON Lines file to write.")],
    tenant: Tenant,
) -> None:
    """Write the whole log and its signed checkpoint to a file that verifies offline."""
    from audit import export

    with files.writing(file) as out, output.progress() as doing:
        head, entries = _fetch(session, tenant)
        doing(f"Writing {head['size']:,} events")
        out.writelines(export.lines(head["checkpoint"], entries))
    session.report(head, f"Wrote {head['size']:,} events to {file}.")


@audit.command("archive")
def archive_events(
    session: Session,
    tenant: Tenant,
    before: Annotated[str, times.past("Move the events that are older than this.")],
) -> None:
    """Move old events to the folder or bucket in the config. They can still be read and proved."""
    with output.progress() as doing:
        doing("Moving the events")
        done = session.api.archive_events(tenant, before=before)
        while done["more"]:
            doing(f"{done['events']:,} are moved")
            earlier, done = done, session.api.archive_events(tenant, before=before)
            done["events"] += earlier["events"]
            done["files"][:0] = earlier["files"]
    moved = f"Moved {done['events']:,} events to {len(done['files']):,} file(s)."
    said = moved if done["events"] else "No event in the database is that old."
    session.report(done, f"{said} The archive holds the log's first {done['total']:,}.")


@audit.command("ocsf")
def print_ocsf(
    session: Session,
    tenant: Tenant,
    cursor_file: Annotated[
        Path | None, Option(help="Resume where this file says, and keep it up to date.")
    ] = None,
) -> None:
    """Print the events in OCSF for a SIEM, one JSON object a line."""
    after = read_text(cursor_file).strip() if cursor_file and cursor_file.exists() else None
    while True:
        page = session.api.ocsf_events(tenant, after=after or None, limit=1000)
        # The cursor moves last, so a crash repeats events and loses none.
        with files.writing(cursor_file) if cursor_file else BytesIO() as saved:
            sys.stdout.writelines(f"{json.dumps(event)}\n" for event in page["items"])
            sys.stdout.flush()
            saved.write(f"{page['cursor'] or ''}\n".encode())
        if not (after := page["next"]):
            return


@audit.command("verify")
def verify_log(
    session: Session,
    file: Annotated[
        Path | None,
        Argument(help="An export or a file of the archive, with --key. Else the live log is read."),
    ] = None,
    tenant: Annotated[str | None, Option(help="The tenant's id.")] = None,
    checkpoint: Checkpoints = None,
    key: Annotated[Path | None, Option(help="The public key. By default, the server's.")] = None,
) -> None:
    """Rebuild the tree from every event, and compare it with the signed checkpoints."""
    from audit.merkle import ProofError

    if not (key if file else tenant):
        raise UsageError("Give an export and --key, or --tenant for the live log.")
    trusted = public_key(read_file(key) if key else session.api.signing_key().encode())
    kept = [read_text(each) for each in checkpoint or []]
    with exit_unless_proven(as_json=session.as_json), output.progress() as doing:
        doing("Reading the events")
        if file:
            log = _verify_file(file, trusted, kept)
        else:
            log = _verify_live(session, str(tenant), trusted, kept)
        whose, size, end = log.last_event["tenant"], log.checkpoint.size, log.last_event["time"]
        if tenant not in (None, whose):
            raise ProofError("this is another tenant's log")
    since = f" from number {log.start:,}" if log.start else ""
    session.report(
        {"valid": True, "tenant": whose, "size": size, "last_event_at": end}
        | ({"start": log.start} if log.start else {}),
        f"Verified {size - log.start:,} events of {whose}{since}, up to {end[:19]}Z.",
    )


def _verify_file(file: Path, trusted: "Trusted", kept: list[str]) -> "Verified":
    from audit import export, pieces

    with files.reading(file) as lines:
        if not file.name.endswith(pieces.SUFFIX):
            return export.verify(*export.read(lines), trusted, kept)
        if kept:
            raise UsageError("--checkpoint needs the whole log: an export, or --tenant alone.")
        return pieces.verify(lines, trusted)


def _verify_live(session: Session, tenant: str, trusted: "Trusted", kept: list[str]) -> "Verified":
    from audit import export
    from audit.merkle import ProofError
    from memwarden import ApiError

    head, entries = _fetch(session, tenant)
    try:
        return export.verify(head["checkpoint"], entries, trusted, kept)
    except ApiError as error:
        if error.code != "archive_damaged":
            raise
        raise ProofError(error.detail.removesuffix(".")) from None


def _fetch(session: Session, tenant: str) -> tuple["SignedHead", Iterator[bytes]]:
    """A checkpoint, and the events up to it."""
    head = session.api.audit_checkpoint(tenant)
    entries = session.api.every(session.api.audit_entries, tenant, limit=5000)
    return head, (str(entry).encode() for entry in islice(entries, head["size"]))
