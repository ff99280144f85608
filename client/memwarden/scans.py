"""Scanning and searching what an attached store holds."""

from memwarden.answers import Matches, Page, Scan, ScanFinding
from memwarden.base import Base, Reply, given, operation, path


class ScanOperations(Base):
    @operation
    def start_scan(self, tenant: str, store: str, *, rate: int | None = None) -> Reply[Scan]:
        """Or join the one that is running. Follow it until its `status` is not `running`."""
        return self._send("POST", path(tenant, "stores", store, "scans"), given(rate=rate))

    @operation
    def scan(self, tenant: str, store: str, scan_id: str) -> Reply[Scan]:
        return self._send("GET", path(tenant, "stores", store, "scans", scan_id))

    @operation
    def scans(
        self, tenant: str, store: str, *, after: str | None = None, limit: int | None = None
    ) -> Reply[Page[Scan]]:
        return self._list(path(tenant, "stores", store, "scans"), after, limit)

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
        after: str | None = None,
        limit: int | None = None,
    ) -> Reply[Page[ScanFinding]]:
        route = path(tenant, "stores", store, "scans", scan_id, "findings")
        return self._list(route, after, limit, kind=kind)

    @operation
    def find_in_store(
        self,
        tenant: str,
        store: str,
        *,
        phrase: str | None = None,
        source: str | None = None,
        source_domain: str | None = None,
        source_prefix: str | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> Reply[Matches]:
        body = given(source=source, source_domain=source_domain, source_prefix=source_prefix)
        body |= given(phrase=phrase, after=after, limit=limit)
        return self._send("POST", path(tenant, "stores", store, "find"), body)
