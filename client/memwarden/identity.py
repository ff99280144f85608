"""Revocations and alerts."""

from typing import Unpack

from memwarden.answers import Alert, Empty, Me, Named, Page, Revocation
from memwarden.base import Base, Paging, Reply, given, operation, path


class IdentityOperations(Base):
    @operation
    def me(self) -> Reply[Me]:
        """The name, role and tenant of an operator's credential."""
        return self._send("GET", "/v1/me")

    @operation
    def revoke_identity(
        self,
        tenant: str,
        *,
        provider: str | None = None,
        identity: str | None = None,
        jwt_id: str | None = None,
        actor: str | None = None,
    ) -> Reply[Revocation]:
        """Give a provider with an identity or a JWT's id, or else an actor's name alone."""
        body = given(provider=provider, identity=identity, jwt_id=jwt_id, actor=actor)
        return self._send("POST", path(tenant, "revocations"), body)

    @operation
    def revocations(self, tenant: str, **page: Unpack[Paging]) -> Reply[Page[Revocation]]:
        return self._list(path(tenant, "revocations"), page)

    @operation
    def lift_revocation(self, tenant: str, revocation_id: str) -> Reply[Empty]:
        return self._send("DELETE", path(tenant, "revocations", revocation_id))

    @operation
    def look_up_identity(self, tenant: str, *, provider: str, identity: str) -> Reply[Named]:
        """The `actor` under which an OIDC or proxy identity is recorded."""
        body = {"provider": provider, "identity": identity}
        return self._send("POST", path(tenant, "identities", "lookup"), body)

    @operation
    def alerts(
        self, tenant: str, *, acknowledged: bool | None = None, **page: Unpack[Paging]
    ) -> Reply[Page[Alert]]:
        return self._list(path(tenant, "alerts"), page, acknowledged=acknowledged)

    @operation
    def acknowledge_alert(self, tenant: str, alert_id: str) -> Reply[Alert]:
        return self._send("POST", path(tenant, "alerts", alert_id, "acknowledge"))
