"""A store may know a tenant by another value, such as the name of its application."""

from collections.abc import Mapping
from dataclasses import replace

from stores.pages import Cells, Entry
from stores.scopes import stem


class TenantValues:
    def __init__(self, values: Mapping[str, str], field: str | None) -> None:
        self._values, self.field, self._stem = values, field, stem(field or "")
        # A scope that happens to have a tenant's name is not that tenant's.
        self._tenants = {tenant: f"{tenant} (another scope)" for tenant in values}
        self._tenants |= {value: tenant for tenant, value in values.items()}

    def __bool__(self) -> bool:
        return bool(self._values)

    def stored(self, tenant: str) -> str:
        return self._values.get(tenant, tenant)

    def named(self, stored: str | None) -> str | None:
        return stored and self._tenants.get(stored, stored)

    def in_columns(self, columns: Mapping[str, Cells]) -> Mapping[str, Cells]:
        """An offboarding searches them for the tenant's name."""
        names = {stored.encode(): tenant.encode() for stored, tenant in self._tenants.items()}
        return {
            name: Cells.of([names.get(each, each) for each in cells])
            if names and name and stem(name) == self._stem
            else cells
            for name, cells in columns.items()
        }

    def in_entry(self, entry: Entry) -> Entry:
        """Also in a place that is not mapped, or the cross-check would pass over the tenant's own
        rows there as another's."""
        said = {
            name: self.named(value)
            for name, value in entry.values.items()
            if isinstance(value, str) and value in self._tenants and stem(name) == self._stem
        }
        also = [(self.named(tenant), subject) for tenant, subject in entry.also]
        values = {**entry.values, **said}
        return replace(entry, values=values, tenant=self.named(entry.tenant), also=also)
