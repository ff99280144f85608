"""Commands that set up an installation and its tenants."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from control.app.cli import output
from control.app.cli.commands import Commands
from control.app.cli.session import (
    AsJson,
    Installation,
    Json,
    Purpose,
    Session,
    Subject,
    Tenant,
    Yes,
)
from control.app.cli.status import Exit, UsageError

if TYPE_CHECKING:
    from control.core.settings.config import Config

tenants = Commands(help="Create, list and offboard tenants.")
tokens = Commands(help="Issue, list and revoke API tokens.")
purposes = Commands(help="Declare and list purposes.")
consents = Commands(help="Record and list a subject's consent.")


Recipes = Annotated[
    list[Path] | None, Option(help="The file of a recipe of your own to try. Repeatable.")
]


def init(
    installation: Installation,
    tenant: Annotated[str | None, Option(help="Create this tenant too, unless it exists.")] = None,
    from_: Annotated[
        list[str] | None,
        Option(
            "--from",
            metavar="PATH_OR_URL...",
            help="Add the stores in this folder or on this server to the config.",
        ),
    ] = None,
    further: Annotated[list[str] | None, Argument(hidden=True)] = None,
    purge: Annotated[
        bool, Option("--purge", help="Let erasures lock and rewrite the stores that are added.")
    ] = False,
    recipe: Recipes = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Create the installation, unless it exists, and attach an application's stores."""
    if not from_:
        if further or purge or recipe:
            raise UsageError("Say with --from where the stores are.")
        output.report(*_create(installation, tenant)[:2], as_json=as_json)
        return
    if tenant is None:
        raise UsageError("Say with --tenant whose the stores are.")
    from control.app.cli import discovery

    addresses = [*from_, *(further or [])]
    found = discovery.add_stores(
        installation, tenant, addresses, recipe or [], purge=purge, yes=yes, as_json=as_json
    )
    if not (found.has_blocks or found.attached):
        said = "No store was recognised, so nothing was written."
        output.report(found.as_json(), said, as_json=as_json)
        raise typer.Exit(Exit.FOUND)
    answer, said, config = _create(installation, tenant)
    if as_json:
        output.print_json(answer | found.as_json())
    else:
        for line in (said, *discovery.next_steps(found, config, tenant)):
            output.say(line)


def _create(installation: Installation, tenant: str | None) -> tuple[Json, str, "Config"]:
    from control.app.local import open_local
    from control.core import presence

    loaded = installation.load()
    is_new = not presence.exists(loaded)
    with open_local(loaded, create=True) as local:
        api = local.client()
        known = [each["id"] for each in api.every(api.tenants)]
        if tenant is not None and tenant not in known:
            known.append(api.create_tenant(tenant)["id"])
    answer = {"created": is_new, "data_dir": str(loaded.data_dir), "tenants": sorted(known)}
    said = "The installation is created." if is_new else "The installation exists already."
    said += f" Its data folder is {loaded.data_dir}, and it has {len(known):,} tenant(s)."
    return answer, said, loaded


@tenants.command("create")
def create_tenant(session: Session, tenant: Annotated[str, Argument(metavar="ID")]) -> None:
    """Create a tenant, and the installation if there is none."""
    if session.url is None:
        _create_if_missing(session.installation)
    session.report(session.api.create_tenant(tenant), f"Tenant {tenant} is created.")


def _create_if_missing(installation: Installation) -> None:
    from control.app.bootstrap import open_warden
    from control.core import presence

    loaded = installation.load()
    if not presence.exists(loaded):
        with open_warden(loaded, create=True):
            output.note(f"A new installation is created. Its data folder is {loaded.data_dir}.")


@tenants.command("list")
def list_tenants(session: Session) -> None:
    """List the tenants."""
    session.tabulate(session.api.every(session.api.tenants), ["id", "created_at"])


@tokens.command("create")
def create_token(
    session: Session,
    tenant: Tenant,
    name: Annotated[str, Option(help="Recorded as the writer or the actor.")],
    role: Annotated[Literal["admin", "privacy", "responder", "auditor", "agent"], Option()],
    bank: Annotated[list[str] | None, Option(help="An agent's bank, or *. Repeatable.")] = None,
    purpose: Annotated[list[str] | None, Option(help="An agent's purpose. Repeatable.")] = None,
    subject: Annotated[str | None, Option(help="An agent's subject, or *.")] = None,
    source_kind: Annotated[
        list[str] | None, Option(help="Repeatable. By default, all but curated.")
    ] = None,
) -> None:
    """Issue a token and print it, this once."""
    issued = session.api.create_token(
        tenant,
        name=name,
        role=role,
        banks=bank,
        purposes=purpose,
        subject=subject,
        source_kinds=source_kind,
    )
    session.report(issued, issued["token"])
    output.note(f"Token {issued['id']} is shown this once.")


@tokens.command("list")
def list_tokens(session: Session, tenant: Tenant) -> None:
    """List a tenant's tokens."""
    found = session.api.every(session.api.tokens, tenant)
    session.tabulate(found, ["id", "name", "role", "banks", "purposes", "revoked_at"])


@tokens.command("revoke")
def revoke_token(
    session: Session, token_id: Annotated[str, Argument(metavar="ID")], tenant: Tenant
) -> None:
    """Revoke a token."""
    session.api.revoke_token(tenant, token_id)
    session.report({"id": token_id}, f"Token {token_id} is revoked.")


@purposes.command("declare")
def declare_purpose(
    session: Session,
    name: str,
    tenant: Tenant,
    basis: Annotated[str, Option(help="consent, contract, legitimate_interests, and so on.")],
    training: Annotated[bool | None, Option(help="Memories are used to train models.")] = None,
    agreement: Annotated[
        str | None, Option(help="The reference of the tenant's agreement to model training.")
    ] = None,
) -> None:
    """Declare a purpose and its lawful basis."""
    agreed = None if agreement is None else {"reference": agreement}
    purpose = session.api.declare_purpose(
        tenant, name, basis=basis, training=training, agreement=agreed
    )
    session.report(purpose, f"Purpose {name} rests on {basis}.")


@purposes.command("list")
def list_purposes(session: Session, tenant: Tenant) -> None:
    """List a tenant's purposes."""
    found = session.api.every(session.api.purposes, tenant)
    session.tabulate(found, ["name", "basis", "training", "agreement"])


@consents.command("record")
def record_consent(
    session: Session,
    tenant: Tenant,
    subject: Subject,
    purpose: Purpose,
    granted: Annotated[bool, Option("--granted/--withdrawn")],
    category: Annotated[str | None, Option(help="By default, every category.")] = None,
    expires_at: Annotated[
        str | None, Option(help="When a grant ends, as in 2030-01-31T00:00:00Z.")
    ] = None,
) -> None:
    """Record a grant or a withdrawal."""
    consent = session.api.record_consent(
        tenant,
        subject=subject,
        purpose=purpose,
        granted=granted,
        category=category,
        expires_at=expires_at,
    )
    session.report(consent, f"Consent is {'granted' if granted else 'withdrawn'}.")


@consents.command("list")
def list_consents(session: Session, tenant: Tenant, subject: Subject) -> None:
    """List a subject's grants and withdrawals, oldest first."""
    found = session.api.every(session.api.consents, tenant, subject=subject)
    session.tabulate(
        found, ["recorded_at", "purpose", "category", "granted", "expires_at", "in_force"]
    )
