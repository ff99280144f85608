"""Commands: rotate, disable, enable and destroy a tenant's key."""

import typer

keys = typer.Typer(help="Rotate, disable, enable and destroy a tenant's key.")
