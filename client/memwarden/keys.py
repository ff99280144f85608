"""A tenant's keys, and the installation's signing keys."""

from collections.abc import Sequence

from memwarden.base import Base, Reply, given, path


class KeyOperations(Base[Reply]):
    def create_tenant_with_key(
        self, tenant: str, *, provider: str, key_id: str | None = None
    ) -> Reply:
        """Create a tenant at a named KMS, with its own key if given. Answers with the tenant."""
        key = given(provider=provider, key_id=key_id)
        return self._send("POST", "/v1/tenants", {"id": tenant, "key": key})

    def key(self, tenant: str) -> Reply:
        return self._send("GET", path(tenant, "key"))

    def rotate_key(
        self, tenant: str, *, provider: str | None = None, key_id: str | None = None
    ) -> Reply:
        body = given(provider=provider, key_id=key_id)
        return self._send("POST", path(tenant, "key", "rotate"), body)

    def disable_key(self, tenant: str) -> Reply:
        return self._send("POST", path(tenant, "key", "disable"))

    def enable_key(self, tenant: str) -> Reply:
        return self._send("POST", path(tenant, "key", "enable"))

    def destroy_key(self, tenant: str, *, confirm: str) -> Reply:
        """`confirm` repeats the tenant's id. This cannot be undone."""
        return self._send("POST", path(tenant, "key", "destroy"), {"confirm": confirm})

    def signing_keys(self) -> Reply:
        return self._send("GET", "/v1/signing-keys")

    def rotate_signing_key(self, *, revoke: Sequence[str] = ()) -> Reply:
        """What the keys in `revoke` signed stops verifying, backups included."""
        return self._send("POST", "/v1/signing-keys/rotate", {"revoke": revoke})
