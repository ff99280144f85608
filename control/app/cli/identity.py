"""Commands for identities from an issuer or a proxy, and for alerts."""

from typing import Annotated

from typer import Argument, Option

from control.app.cli.commands import Commands
from control.app.cli.session import Session, Tenant

identities = Commands(help="Revoke identities that come from an OIDC issuer or a proxy.")
alerts = Commands(help="List and acknowledge alerts.")

Id = Annotated[str, Argument(metavar="ID")]
_PROVIDER = Option(help="The NAME of an [oidc.NAME] section, or proxy.")
_IDENTITY = Option(help="Its id at the provider: by default, a JWT's sub.")


@identities.command("revoke")
def revoke_identity(
    session: Session,
    tenant: Tenant,
    provider: Annotated[str | None, _PROVIDER] = None,
    identity: Annotated[str | None, _IDENTITY] = None,
    jwt_id: Annotated[str | None, Option(help="The jti of one JWT.")] = None,
    actor: Annotated[str | None, Option(help="A name from an audit event or an alert.")] = None,
) -> None:
    """Refuse an identity, or one JWT, from the next request on."""
    made = session.api.revoke_identity(
        tenant, provider=provider, identity=identity, jwt_id=jwt_id, actor=actor
    )
    session.report(made, f"Revocation {made['id']} refuses {made['target']}.")


@identities.command("revocations")
def list_revocations(session: Session, tenant: Tenant) -> None:
    """List revocations, lifted ones included."""
    found = session.api.every(session.api.revocations, tenant)
    session.tabulate(found, ["id", "target", "created_by", "created_at", "lifted_at"])


@identities.command("lift")
def lift_revocation(session: Session, revocation_id: Id, tenant: Tenant) -> None:
    """Lift a revocation."""
    session.api.lift_revocation(tenant, revocation_id)
    session.report({"id": revocation_id}, f"Revocation {revocation_id} is lifted.")


@identities.command("lookup")
def look_up_identity(
    session: Session,
    tenant: Tenant,
    provider: Annotated[str, _PROVIDER],
    identity: Annotated[str, _IDENTITY],
) -> None:
    """Print the name under which an identity is recorded."""
    named = session.api.look_up_identity(tenant, provider=provider, identity=identity)
    session.report(named, named["actor"])


@alerts.command("list")
def list_alerts(
    session: Session,
    tenant: Tenant,
    every: Annotated[bool, Option("--all", help="Include acknowledged alerts.")] = False,
) -> None:
    """List the alerts that nobody has acknowledged."""
    found = session.api.every(session.api.alerts, tenant, acknowledged=None if every else False)
    columns = ["id", "kind", "actor", "memory_id", "revision", "raised_at"]
    session.tabulate(found, [*columns, "acknowledged_by"] if every else columns)


@alerts.command("acknowledge")
def acknowledge_alert(session: Session, alert_id: Id, tenant: Tenant) -> None:
    """Record that you have seen an alert."""
    alert = session.api.acknowledge_alert(tenant, alert_id)
    session.report(alert, f"Alert {alert_id} is acknowledged.")
