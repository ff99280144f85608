"""Revocations and alerts."""

from memwarden.base import Base, Reply, given, path


class IdentityOperations(Base[Reply]):
    def me(self) -> Reply:
        """The name, role and tenant of an operator's credential."""
        return self._send("GET", "/v1/me")

    def revoke_identity(
        self,
        tenant: str,
        *,
        provider: str | None = None,
        identity: str | None = None,
        jwt_id: str | None = None,
        actor: str | None = None,
    ) -> Reply:
        """Give a provider with an identity or a JWT's id, or else an actor's name alone."""
        body = given(provider=provider, identity=identity, jwt_id=jwt_id, actor=actor)
        return self._send("POST", path(tenant, "revocations"), body)

    def revocations(
        self, tenant: str, *, after: str | None = None, limit: int | None = None
    ) -> Reply:
        return self._list(path(tenant, "revocations"), after, limit)

    def lift_revocation(self, tenant: str, revocation_id: str) -> Reply:
        return self._send("DELETE", path(tenant, "revocations", revocation_id))

    def look_up_identity(self, tenant: str, *, provider: str, identity: str) -> Reply:
        """The `actor` under which an OIDC or proxy identity is recorded."""
        body = {"provider": provider, "identity": identity}
        return self._send("POST", path(tenant, "identities", "lookup"), body)

    def alerts(
        self,
        tenant: str,
        *,
        acknowledged: bool | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> Reply:
        return self._list(path(tenant, "alerts"), after, limit, acknowledged=acknowledged)

    def acknowledge_alert(self, tenant: str, alert_id: str) -> Reply:
        return self._send("POST", path(tenant, "alerts", alert_id, "acknowledge"))
