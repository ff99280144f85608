"""Scanning and searching what an attached store holds."""

from memwarden.base import Base, Reply, given, path


class ScanOperations(Base[Reply]):
    def start_scan(self, tenant: str, store: str, *, rate: int | None = None) -> Reply:
        """Or join the one that is running. Follow it until its `status` is not `running`."""
        return self._send("POST", path(tenant, "stores", store, "scans"), given(rate=rate))

    def scan(self, tenant: str, store: str, scan_id: str) -> Reply:
        return self._send("GET", path(tenant, "stores", store, "scans", scan_id))

    def scans(
        self, tenant: str, store: str, *, after: str | None = None, limit: int | None = None
    ) -> Reply:
        return self._list(path(tenant, "stores", store, "scans"), after, limit)

    def cancel_scan(self, tenant: str, store: str, scan_id: str) -> Reply:
        return self._send("POST", path(tenant, "stores", store, "scans", scan_id, "cancel"))

    def scan_findings(
        self,
        tenant: str,
        store: str,
        scan_id: str,
        *,
        kind: str | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> Reply:
        route = path(tenant, "stores", store, "scans", scan_id, "findings")
        return self._list(route, after, limit, kind=kind)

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
    ) -> Reply:
        body = given(source=source, source_domain=source_domain, source_prefix=source_prefix)
        body |= given(phrase=phrase, after=after, limit=limit)
        return self._send("POST", path(tenant, "stores", store, "find"), body)
