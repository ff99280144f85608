"""The key store, and the tenant keys in it."""

import threading
from dataclasses import dataclass
from typing import Any

from cachetools import TTLCache, cached
from sqlalchemy import bindparam, select

from control.base.db import Database
from control.base.errors import Problem
from control.base.prepared import Prepared
from control.core.keys.cipher import Key, key_unavailable
from control.core.keys.models import TenantKeyRow, tenant_keys
from control.core.keys.providers import Providers

_CACHED_TENANTS = 100_000
_OF_TENANT = Prepared(
    select(tenant_keys).where(tenant_keys.c.tenant_id == bindparam("tenant")), TenantKeyRow
)
STOPPED = {
    "disabled": "The tenant's key is disabled.",
    "wiped": "The tenant's key has been removed for good.",
}


@dataclass(frozen=True)
class TenantKeys:
    wrapping: Key
    index: Key
    kms_key_id: str  # changes with every rotation


class KeyStore:
    def __init__(self, database: Database, kms: Providers) -> None:
        self.database = database
        self.kms = kms
        self._cache = TTLCache[Any, TenantKeys](_CACHED_TENANTS, kms.settings.cache_seconds)
        self._open_cached = cached(
            self._cache,
            key=lambda row: (row.tenant_id, row.wrapped),
            condition=threading.Condition(),
        )(self.open_row)

    def row(self, tenant: str) -> TenantKeyRow:
        with self.database.read() as connection:
            row = _OF_TENANT.first(connection, {"tenant": tenant})
        if row is None:
            raise key_unavailable()
        return row

    def is_wiped(self, tenant: str) -> bool:
        return bool(self.row(tenant).state == "wiped")

    def tenant_keys(self, tenant: str) -> TenantKeys:
        """Only the KMS's answer is cached. The row is read each time, so that a disable or a
        rotation by any process holds at once."""
        row = self.row(tenant)
        if row.state != "enabled":
            raise key_unavailable(STOPPED[row.state])
        try:
            return self._open_cached(row)
        except Problem:
            if self.row(tenant) == row:
                raise
        return self.tenant_keys(tenant)  # a rotation destroyed the KMS key in between

    def open_row(self, row: Any) -> TenantKeys:
        """Ask the KMS to open a row of `tenant_keys`, which may come from a backup."""
        tenant, kms = row.tenant_id, self.kms.named(row.kms_provider)
        key = Key(kms.unwrap(row.kms_key_id, row.wrapped, ("tenant key", tenant)))
        index = Key(key.unseal(row.wrapped_index_key, ("index key", tenant)))
        return TenantKeys(key, index, row.kms_key_id)
