"""The config gives groups their roles, so a change to that is logged when it comes into force."""

from typing import Any

from sqlalchemy import select

from control.core.audit_log import milestones
from control.core.settings.config import Settings
from control.core.settings.identity import PROXY, Provider
from control.core.tenants import tenants
from control.core.transaction import SYSTEM, Tx
from control.core.warden import Warden


def note_everywhere(warden: Warden) -> None:
    with warden.data.read() as connection:
        everyone = connection.scalars(select(tenants.c.id)).all()
    for tenant in everyone:
        with warden.write(tenant, SYSTEM) as tx:
            note(tx, warden.config.settings)


def note(tx: Tx, settings: Settings) -> None:
    about, grants = f"roles of {tx.tenant}", _grants(settings, tx.tenant)
    positions = milestones.positions(tx, [about])
    logged = tx.log.read(max(positions), 1)[0]["facts"]["grants"] if positions else []
    if grants != logged:
        milestones.record(tx, "roles.mapped", about, grants=grants)


def _grants(settings: Settings, tenant: str) -> list[dict[str, Any]]:
    """In the order in which they are tried."""
    providers: dict[str, Provider | None] = {**settings.oidc, PROXY: settings.proxy}
    return [
        {
            "provider": name,
            "issuer": getattr(provider, "issuer", None),
            **grant.model_dump(mode="json", exclude={"tenant"}, exclude_defaults=True),
        }
        for name, provider in sorted(providers.items())
        if provider and tenant in provider.tenants
        for grant in provider.grants
        if grant.tenant in (None, tenant)
    ]
