"""Scanning and searching what an attached store holds."""

from typing import Unpack

from memwarden.answers import Matches, Page, Scan, ScanFinding
from memwarden.base import Base, Paging, Reply, given, operation, path
from memwarden.recovery import Sources


class StoreSearch(Sources, Paging, total=False):
    phrase: str | None


class ScanOperations(Base):
    @operation
    def start_scan(self, tenant: str, store: str, *, rate: int | None = None) -> Reply[Scan]:
        """Or join the one that is running. Follow it until its `status` is not `running`."""
        return self._send("POST", path(tenant, "stores", store, "scans"), given(rate=rate))

    @operation
    def scan(self, tenant: str, store: str, scan_id: str) -> Reply[Scan]:
        return self._send("GET", path(tenant, "stores", store, "scans", scan_id))

    @operation
    def scans(self, tenant: str, store: str, **page: Unpack[Paging]) -> Reply[Page[Scan]]:
        return self._list(path(tenant, "stores", store, "scans"), page)

    @operation
    def cancel_scan(self, tenant: str, store: str, scan_id: str) -> Reply[Scan]:
        return self._send("POST", path(tenant, "stores", store, "scans", scan_id, "cancel"))

    @operation
    def scan_findings(
        self,
        tenant: str,
        store: str,
        scan_id: str,
        *,
        kind: str | None = None,
        **page: Unpack[Paging],
    ) -> Reply[Page[ScanFinding]]:
        route = path(tenant, "stores", store, "scans", scan_id, "findings")
        return self._list(route, page, kind=kind)

    @operation
    def find_in_store(self, tenant: str, store: str, **what: Unpack[StoreSearch]) -> Reply[Matches]:
        return self._send("POST", path(tenant, "stores", store, "find"), given(**what))
