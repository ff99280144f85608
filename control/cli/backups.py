"""Commands: back up and restore the data and the key store."""

import typer

backup = typer.Typer(help="Back up and restore the data and the key store.")
