"""Commands: create, show, rotate, disable, enable and destroy a tenant's key, and rotate the
installation's signing key."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from control.app.cli import output
from control.app.cli.commands import Commands
from control.app.cli.session import Session, Tenant
from control.app.cli.status import Exit

if TYPE_CHECKING:
    from memwarden.answers import KeyStatus

keys = Commands(help="Manage a tenant's key, and the installation's signing key.")

_PROVIDER = Option(help="local, or the NAME of a [kms.aws.NAME] or [kms.vault.NAME] section.")
KeyId = Annotated[str | None, Option(help="The tenant's own key at that provider.")]


@keys.command("create")
def create_key(
    session: Session, tenant: Tenant, provider: Annotated[str, _PROVIDER], key_id: KeyId = None
) -> None:
    """Create a tenant with its key at a named KMS."""
    session.api.create_tenant_with_key(tenant, provider=provider, key_id=key_id)
    _show(session, session.api.key(tenant))


@keys.command("show")
def show_key(session: Session, tenant: Tenant) -> None:
    """Show the key's state, and the KMS keys that are out of use."""
    _show(session, session.api.key(tenant))


@keys.command("rotate")
def rotate_key(
    session: Session,
    tenant: Tenant,
    provider: Annotated[str | None, _PROVIDER] = None,
    key_id: KeyId = None,
) -> None:
    """Replace the key. Older key-store backups stop working for this tenant."""
    rotated = session.api.rotate_key(tenant, provider=provider, key_id=key_id)
    output.note("Back up the key store now: older backups of it end with the old key.")
    _show(session, rotated)


@keys.command("disable")
def disable_key(session: Session, tenant: Tenant) -> None:
    """Stop the tenant's writes, recalls and erasures until the key is enabled."""
    _show(session, session.api.disable_key(tenant))


@keys.command("enable")
def enable_key(session: Session, tenant: Tenant) -> None:
    """Undo a disable. The erasures that it stopped go on."""
    enabled = session.api.enable_key(tenant)
    session.run_jobs()
    _show(session, enabled)


@keys.command("destroy")
def destroy_key(
    session: Session,
    tenant: Tenant,
    confirm: Annotated[str, Option(help="The tenant's id, repeated.")],
) -> None:
    """Make the tenant's governed memory unreadable for good."""
    _show(session, session.api.destroy_key(tenant, confirm=confirm))


@keys.command("list-signing")
def list_signing_keys(session: Session) -> None:
    """List the signing keys that the installation has had."""
    found = session.api.signing_keys()["items"]
    session.tabulate(found, ["id", "state", "created_at", "provider", "kms_key_id"])


@keys.command("rotate-signing")
def rotate_signing_key(
    session: Session,
    revoke: Annotated[
        list[str] | None,
        Option(metavar="ID", help="A key that leaked. What it signed stops verifying. Repeatable."),
    ] = None,
) -> None:
    """Sign with a new key. Older receipts, checkpoints and backups still verify."""
    key = session.api.rotate_signing_key(revoke=revoke or [])
    output.note("Back up the key store now, and give verifiers the new `memwarden signing-key`.")
    session.report(key, f"Signing with {key['id']} from now on.")


def _show(session: Session, key: "KeyStatus") -> None:
    date = f" on {key['deletion_date'][:10]}" if key["deletion_date"] else ""
    state = key["state"].replace("_", " ")
    session.report(key, f"Key {key['key_id']} at {key['provider']}: {state}{date}. {key['detail']}")
    if key["retired"] and not session.as_json:
        columns = ["provider", "key_id", "state", "retired_at", "deletion_date"]
        output.print_table(key["retired"], columns)
    if key["state"] == "unavailable":
        raise typer.Exit(Exit.UNCHECKED)
    if any(each["state"] == "retiring" for each in key["retired"]):
        output.note("A KMS key that is out of use is not destroyed yet. The log says why.")
        raise typer.Exit(Exit.UNCHECKED)
