"""A tenant's keys, and the installation's signing keys."""

from collections.abc import Sequence

from memwarden.answers import KeyStatus, Page, SigningKey, Tenant
from memwarden.base import Base, Reply, given, operation, path


class KeyOperations(Base):
    @operation
    def create_tenant_with_key(
        self, tenant: str, *, provider: str, key_id: str | None = None
    ) -> Reply[Tenant]:
        """Create a tenant at a named KMS, with its own key if given. Answers with the tenant."""
        key = given(provider=provider, key_id=key_id)
        return self._send("POST", "/v1/tenants", {"id": tenant, "key": key})

    @operation
    def key(self, tenant: str) -> Reply[KeyStatus]:
        return self._send("GET", path(tenant, "key"))

    @operation
    def rotate_key(
        self, tenant: str, *, provider: str | None = None, key_id: str | None = None
    ) -> Reply[KeyStatus]:
        body = given(provider=provider, key_id=key_id)
        return self._send("POST", path(tenant, "key", "rotate"), body)

    @operation
    def disable_key(self, tenant: str) -> Reply[KeyStatus]:
        return self._send("POST", path(tenant, "key", "disable"))

    @operation
    def enable_key(self, tenant: str) -> Reply[KeyStatus]:
        return self._send("POST", path(tenant, "key", "enable"))

    @operation
    def destroy_key(self, tenant: str, *, confirm: str) -> Reply[KeyStatus]:
        """`confirm` repeats the tenant's id. This cannot be undone."""
        return self._send("POST", path(tenant, "key", "destroy"), {"confirm": confirm})

    @operation
    def signing_keys(self) -> Reply[Page[SigningKey]]:
        return self._send("GET", "/v1/signing-keys")

    @operation
    def rotate_signing_key(self, *, revoke: Sequence[str] = ()) -> Reply[SigningKey]:
        """What the keys in `revoke` signed stops verifying, backups included."""
        return self._send("POST", "/v1/signing-keys/rotate", {"revoke": revoke})
