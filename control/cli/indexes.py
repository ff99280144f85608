"""Commands: rebuild or migrate the vector index of governed memory."""

import typer

index = typer.Typer(help="Rebuild or migrate the vector index of governed memory.")
