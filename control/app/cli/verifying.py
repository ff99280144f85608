"""Verifies a receipt or a request's bundle, offline."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument

from control.app.cli import output
from control.app.cli.erasure import show
from control.app.cli.files import read_file
from control.app.cli.proofs import KeyFile, public_key
from control.app.cli.session import AsJson
from control.app.cli.status import Exit, of_erasure

if TYPE_CHECKING:
    from audit.keys import Trusted


def verify(
    receipt: Annotated[Path, Argument(help="The receipt's file, or a request's bundle.")],
    key: KeyFile,
    as_json: AsJson = False,
) -> None:
    """Verify a receipt offline. Exits 0 only if it is genuine and its erasure complete."""
    from erase.receipt import ReceiptError
    from erase.receipt import verify as verify_receipt

    content, trusted = read_file(receipt), public_key(read_file(key))
    try:
        if content.startswith(b"PK"):
            raise typer.Exit(verify_bundle(content, trusted, as_json=as_json))
        outcome = verify_receipt(content, trusted)
    except ReceiptError as error:
        if as_json:
            output.print_json({"valid": False, "detail": str(error)})
        output.note(f"Not verified: {error}.")
        raise typer.Exit(Exit.FOUND) from None
    erasure = outcome.model_dump(mode="json")
    if as_json:
        output.print_json({"valid": True, **erasure})
    else:
        output.say("Verified: the signature and the audit proof hold.")
        output.say(f"Tenant {outcome.tenant}, ended {outcome.finished_at:%Y-%m-%d %H:%M} UTC.")
        show(erasure, as_json=False)
    raise typer.Exit(of_erasure(erasure))


def verify_bundle(packed: bytes, key: "Trusted", *, as_json: bool) -> Exit:
    """Raises `ReceiptError`."""
    from control.privacy.requests import bundle

    found = bundle.verify(packed, key)
    record, closing = found.record, found.record["closing"]
    erasure = found.erasure.model_dump(mode="json") if found.erasure else None
    status = max(
        of_erasure(erasure) if erasure else Exit.CLEAN,
        Exit.CLEAN if closing["outcome"] == "fulfilled" else Exit.FOUND,
    )
    if as_json:
        output.print_json(
            {"valid": True, "tenant": found.tenant, "request": record, "erasure": erasure}
        )
        return status
    output.say("Verified: the signatures, the files and the audit proofs hold.")
    output.say(
        f"Tenant {found.tenant}, request {record['id']} to {record['type']}: received "
        f"{record['received']}, due {record['due']}, closed {closing['at'][:10]} as "
        f"{closing['outcome']}."
    )
    for each in closing["outstanding"]:
        output.say(each, "yellow")
    if erasure:
        show(erasure, as_json=False)
    return status
