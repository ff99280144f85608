"""Commands for identities from an issuer or a proxy, and for alerts."""

import typer

identities = typer.Typer(help="Revoke identities that come from an OIDC issuer or a proxy.")
alerts = typer.Typer(help="List and acknowledge alerts.")
