"""Names the database and collection that hold a tenant's records."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from stores.contract import StoreError

TENANT = "{tenant}"
DEFAULT_DATABASE = "default"
_NAME = re.compile("[A-Za-z_][A-Za-z0-9_]{0,254}")


class CollectionName(NamedTuple):
    database: str
    collection: str

    def __str__(self) -> str:
        return self.collection if self.database == DEFAULT_DATABASE else ".".join(self)

    @property
    def per_tenant(self) -> bool:
        return any(TENANT in name for name in self)

    def of(self, tenant: str) -> "CollectionName":
        """The name goes in as it is: a guess at its spelling could be another tenant's place."""
        place = CollectionName(*(name.replace(TENANT, tenant) for name in self))
        if not all(
            _NAME.fullmatch(name) for name, raw in zip(place, self, strict=True) if TENANT in raw
        ):
            raise StoreError(
                f"the tenant {tenant} cannot be part of a Milvus name, "
                "which has only letters, digits and underscores, and no digit first"
            )
        return place

    def of_each(self, tenants: Iterable[str]) -> list["CollectionName"]:
        """Leaves out the tenants that can have no place."""
        places = []
        for tenant in tenants:
            with suppress(StoreError):
                places.append(self.of(tenant))
        return places
