"""An issuer cannot take back a JWT before it expires, so revocations are kept here."""

from sqlalchemy import bindparam, insert, select, update

from control.access.identity import names
from control.access.identity.models import revocations
from control.access.identity.schemas import IdentityLookup, Named, NewRevocation, Revocation
from control.access.principal import Revoked
from control.base.errors import invalid, not_found
from control.base.ids import new_id
from control.base.paging import Cursor, Page, page_of
from control.core.settings.config import Settings
from control.core.settings.identity import PROXY, IssuerSettings, Provider
from control.core.transaction import Actor, Tx

_IN_FORCE = (
    select(revocations)
    .filter_by(tenant_id=bindparam("tenant"), lifted_at=None)
    .where(revocations.c.target.in_(bindparam("targets")))
)


def require_none(tx: Tx, actor: Actor, targets: list[str]) -> None:
    """Reads the database on every call, so a revocation holds at once in every process."""
    if _in_force(tx, targets):
        raise Revoked(tx.tenant, actor, "This identity or token is revoked.")


def has_any(tx: Tx) -> bool:
    in_force = select(revocations.c.id).filter_by(tenant_id=tx.tenant, lifted_at=None)
    return tx.db.scalar(in_force.limit(1)) is not None


def revoke(tx: Tx, settings: Settings, request: NewRevocation) -> Revocation:
    target = request.actor or _target(tx, _provider(tx, settings, request.provider), request)
    if standing := _in_force(tx, [target]):  # with a second, lifting one would change nothing
        return standing
    revocation = Revocation(
        id=new_id("rvk"), target=target, created_by=tx.actor.name, created_at=tx.now, lifted_at=None
    )
    tx.db.execute(insert(revocations).values(**revocation.model_dump(), tenant_id=tx.tenant))
    tx.keys.journal("identity_revoked", revocation=revocation.id, target=target)
    tx.record("identity.revoked", id=revocation.id, target=target)
    return revocation


def lift(tx: Tx, revocation_id: str) -> None:
    on = update(revocations).filter_by(tenant_id=tx.tenant, id=revocation_id, lifted_at=None)
    target = tx.db.scalar(on.values(lifted_at=tx.now).returning(revocations.c.target))
    if target is None:
        raise not_found("revocation in force")
    tx.keys.journal("identity_reinstated", revocation=revocation_id, target=target)
    tx.record("identity.reinstated", id=revocation_id, target=target)


def listing(tx: Tx, cursor: Cursor) -> Page[Revocation]:
    query = select(revocations).filter_by(tenant_id=tx.tenant)
    return page_of(tx.db, query, revocations.c.id, cursor, lambda row: Revocation(**row._mapping))


def look_up(tx: Tx, settings: Settings, request: IdentityLookup) -> Named:
    provider = _provider(tx, settings, request.provider)
    actor = names.actor_name(tx.keys.index_key, provider, request.identity)
    tx.record("identity.looked_up", target=actor)
    return Named(actor=actor)


def _in_force(tx: Tx, targets: list[str]) -> Revocation | None:
    row = tx.db.execute(_IN_FORCE, {"tenant": tx.tenant, "targets": targets}).first()
    return Revocation(**row._mapping) if row else None


def _provider(tx: Tx, settings: Settings, name: str | None) -> Provider:
    provider = settings.proxy if name == PROXY else settings.oidc.get(name or "")
    if provider is None or tx.tenant not in provider.tenants:
        raise not_found("provider")
    return provider


def _target(tx: Tx, provider: Provider, request: NewRevocation) -> str:
    if request.identity:
        return names.actor_name(tx.keys.index_key, provider, request.identity)
    if not (request.jwt_id and isinstance(provider, IssuerSettings)):
        raise invalid("jwt_id: a proxy issues no JWTs")
    return names.jwt_name(tx.keys.index_key, provider, request.jwt_id)
