"""What the commands that verify a signed document share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from control.app.cli import output
from control.app.cli.status import Exit, UsageError

if TYPE_CHECKING:
    from audit.keys import Trusted

KeyFile = Annotated[Path, Option(help="The public key, as `memwarden signing-key` prints it.")]
Checkpoints = Annotated[
    list[Path] | None, Option(help="A checkpoint that the log must extend. Repeatable.")
]


def public_key(pem: bytes) -> "Trusted":
    """The installation's public key, with the earlier ones that the file holds."""
    from audit.keys import from_pem

    try:
        return from_pem(pem)
    except ValueError:
        problem = "The key is not an Ed25519 public key in a PEM file saved as UTF-8."
        raise UsageError(problem) from None


@contextmanager
def exit_unless_proven(*, as_json: bool) -> Iterator[None]:
    from audit.merkle import ProofError

    try:
        yield
    except ProofError as error:
        failure = {"valid": False, "detail": str(error)}
        output.report(failure, f"Not verified: {error}.", as_json=as_json)
        raise typer.Exit(Exit.FOUND) from None
