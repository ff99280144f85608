"""The key store, and the tenant keys in it."""

import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from cachetools import TTLCache, cached
from sqlalchemy import bindparam, select

from control.base import outside
from control.base.cache import Cache, Caches, unused
from control.base.db import Database
from control.base.errors import Problem
from control.base.prepared import Prepared
from control.core.keys.cipher import Key, key_unavailable
from control.core.keys.models import TenantKeyRow, tenant_keys
from control.core.keys.providers import Providers

_CACHED_TENANTS = 100_000
_ROW = "tenant key"  # in the cache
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


def _version(row: TenantKeyRow) -> tuple[str, bytes]:
    return row.tenant_id, row.wrapped


class _Kept(threading.local):
    """The KMS's answers for this thread's write, however soon the cache forgets them."""

    def __init__(self) -> None:
        self.answers: dict[tuple[str, bytes], TenantKeys | Problem] = {}


class KeyStore:
    def __init__(self, database: Database, kms: Providers) -> None:
        self.database = database
        self.kms = kms
        self._cache = TTLCache[Any, TenantKeys](_CACHED_TENANTS, kms.settings.cache_seconds)
        self._guard = threading.Condition()
        self._open_cached = cached(
            self._cache, key=_version, lock=self._guard, condition=self._guard
        )(self.open_row)
        self._kept = _Kept()
        self.remembered = unused()

    def of(self, tenant: str, remembered: Cache) -> Self:
        """For one of the tenant's transactions, with its cache."""
        confined = copy(self)
        confined.database = self.database.of(tenant, looks_up=remembered.is_on)
        confined.remembered = remembered
        return confined

    def row(self, tenant: str) -> TenantKeyRow:
        if (row := self._find_row(tenant)) is None:
            raise key_unavailable()
        return row

    def _find_row(self, tenant: str) -> TenantKeyRow | None:
        return self.remembered.fetch((_ROW, tenant), partial(self._read_row, tenant))

    def _read_row(self, tenant: str) -> TenantKeyRow | None:
        with self.database.read() as connection:
            return _OF_TENANT.first(connection, {"tenant": tenant})

    def changed_since_cached(self, caches: Caches, tenants: Collection[str]) -> set[str]:
        cached = {tenant: caches.guess(tenant, (_ROW, tenant)) for tenant in tenants}
        query = select(tenant_keys).where(tenant_keys.c.tenant_id.in_(tenants))
        with self.database.read() as connection:
            rows = connection.execute(query).all()
        return {row.tenant_id for row in rows if cached[row.tenant_id] not in (None, tuple(row))}

    @contextmanager
    def keeping(self, *tenants: str) -> Iterator[None]:
        """Asks the KMS now, so that it need not be asked under a lock that the block takes. Its
        refusal is raised only if the keys are used."""
        before = self._kept.answers
        self._kept.answers = kept = dict(before)
        try:
            for row in map(self._find_row, tenants):
                if row and row.state == "enabled":
                    try:
                        kept[_version(row)] = self._open_cached(row)
                    except Problem as problem:
                        kept[_version(row)] = problem
            yield
        finally:
            self._kept.answers = before

    def at_hand(self, tenant: str) -> TenantKeys | Problem | None:
        """What `tenant_keys` will say for the rest of `keeping`. None if it would ask the KMS."""
        row = self._find_row(tenant)
        if row is None or row.state != "enabled":
            return key_unavailable()
        with self._guard:
            if keys := self._cache.get(_version(row)):
                self._kept.answers[_version(row)] = keys
        return self._kept.answers.get(_version(row))

    def is_wiped(self, tenant: str) -> bool:
        return bool(self.row(tenant).state == "wiped")

    def tenant_keys(self, tenant: str) -> TenantKeys:
        """The KMS's answer is cached by the row that it opens. So a disable or a rotation by any
        process holds at once, and what is done at the KMS after `cache_seconds`."""
        row = self.row(tenant)
        if row.state != "enabled":
            raise key_unavailable(STOPPED[row.state])
        if isinstance(kept := self._kept.answers.get(_version(row)), Problem):
            raise kept
        if kept:
            return kept
        outside.expect_no_lock("kms")  # it may be cached now, but will not always be
        try:
            return self._open_cached(row)
        except Problem:
            if self._read_row(tenant) == row:
                raise
        self.remembered.distrust()
        return self.tenant_keys(tenant)  # a rotation destroyed the KMS key in between

    def open_row(self, row: Any) -> TenantKeys:
        """Ask the KMS to open a row of `tenant_keys`, which may come from a backup."""
        tenant, kms = row.tenant_id, self.kms.named(row.kms_provider)
        key = Key(kms.unwrap(row.kms_key_id, row.wrapped, ("tenant key", tenant)))
        index = Key(key.unseal(row.wrapped_index_key, ("index key", tenant)))
        return TenantKeys(key, index, row.kms_key_id)
