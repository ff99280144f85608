"""The key store, and the tenant keys in it."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import insert, select

from control.db import Database
from control.keys.cipher import Key, key_unavailable
from control.keys.kms import Kms
from control.keys.models import tenant_keys

TENANT_KEY_CACHE_SECONDS = 60


@dataclass(frozen=True)
class TenantKeys:
    wrapping: Key
    index: Key
    expires: float


class KeyStore:
    def __init__(self, database: Database, kms: Kms) -> None:
        self.database = database
        self.kms = kms
        self._cache: dict[str, TenantKeys] = {}

    def create_tenant_keys(self, tenant: str) -> None:
        """Keeps the keys that an interrupted attempt left."""
        with self.database.write() as connection:
            if connection.execute(select(tenant_keys).filter_by(tenant_id=tenant)).first():
                return
            kms_key_id, key = self.kms.create_key(), Key.generate()
            connection.execute(
                insert(tenant_keys).values(
                    tenant_id=tenant,
                    kms_provider=self.kms.provider,
                    kms_key_id=kms_key_id,
                    wrapped=self.kms.wrap(kms_key_id, key.secret, ("tenant key", tenant)),
                    wrapped_index_key=key.seal(Key.generate().secret, ("index key", tenant)),
                    created_at=datetime.now(UTC),
                )
            )

    def tenant_keys(self, tenant: str) -> TenantKeys:
        keys = self._cache.get(tenant)
        if keys is None or keys.expires < time.monotonic():
            keys = self._cache[tenant] = self._unwrap(tenant)
        return keys

    def _unwrap(self, tenant: str) -> TenantKeys:
        with self.database.read() as connection:
            row = connection.execute(select(tenant_keys).filter_by(tenant_id=tenant)).first()
        if row is None:
            raise key_unavailable()
        key = Key(self.kms.unwrap(row.kms_key_id, row.wrapped, ("tenant key", tenant)))
        index = Key(key.unseal(row.wrapped_index_key, ("index key", tenant)))
        return TenantKeys(key, index, time.monotonic() + TENANT_KEY_CACHE_SECONDS)
