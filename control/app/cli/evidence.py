"""Commands that make and verify an evidence pack."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from control.app.cli import files, output, times
from control.app.cli.commands import Commands
from control.app.cli.files import read_file, read_text
from control.app.cli.proofs import Checkpoints, KeyFile, exit_unless_proven, public_key
from control.app.cli.session import AsJson, Session, Tenant
from control.app.cli.status import Exit
from control.base import clock

evidence = Commands(help="Make an auditor's evidence pack for a period, and verify one.")


@evidence.command("pack")
def make_pack(
    session: Session,
    file: Annotated[Path, Argument(help="The ZIP file to write.")],
    tenant: Tenant,
    since: Annotated[str, times.past("The period's start.")],
    until: Annotated[str | None, times.end("Its end, by default now.")] = None,
) -> None:
    """Write every erasure and the history of policies, keys, grants and roles, with proof."""
    with files.writing(file) as out, output.progress() as doing:
        doing("Reading the events")
        until = until or clock.now().isoformat()
        session.api.evidence_pack(tenant, out, since=since, until=until)
    output.note(f"The pack is in {file}.")
    _verify(file, session.api.signing_key().encode(), [], as_json=session.as_json)


@evidence.command("verify")
def verify_pack(
    file: Annotated[Path, Argument(help="The pack's ZIP file.")],
    key: KeyFile,
    checkpoint: Checkpoints = None,
    as_json: AsJson = False,
) -> None:
    """Verify a pack offline. Exits 0 only if it is genuine and its lists are complete."""
    _verify(file, read_file(key), [read_text(each) for each in checkpoint or []], as_json=as_json)


def _verify(file: Path, pem: bytes, kept: list[str], *, as_json: bool) -> None:
    from control.assurance.evidence.verifying import verify

    with exit_unless_proven(as_json=as_json), files.reading(file) as content:
        pack = verify(content, public_key(pem), kept)
    erasures = ", ".join(f"{count:,} {status}" for status, count in pack.erasures.items())
    output.report(
        {"valid": True, **pack.model_dump(mode="json")},
        f"Verified against {pack.events:,} events of {pack.tenant}. "
        f"Erasures {pack.period}: {erasures or 'none'}.",
        as_json=as_json,
    )
    for gap in pack.gaps:
        output.note(f"The lists may be incomplete: a restore took the events {gap}.")
    raise typer.Exit(Exit.UNCHECKED if pack.gaps else Exit.CLEAN)
