"""Audits and their findings."""

from collections.abc import Sequence

from memwarden.base import Base, Reply, given, path


class AuditOperations(Base[Reply]):
    def start_audit(self, tenant: str, *, checks: Sequence[str] | None = None) -> Reply:
        """Follow it with `audit_run` until its `finished_at` is set."""
        return self._send("POST", path(tenant, "audit", "runs"), given(checks=checks))

    def audit_run(self, tenant: str, run_id: str) -> Reply:
        return self._send("GET", path(tenant, "audit", "runs", run_id))

    def audit_runs(
        self, tenant: str, *, after: str | None = None, limit: int | None = None
    ) -> Reply:
        return self._list(path(tenant, "audit", "runs"), after, limit)

    def store_health(self, tenant: str) -> Reply:
        """What the audits last saw of each attached store."""
        return self._send("GET", path(tenant, "audit", "stores"))

    def findings(
        self,
        tenant: str,
        *,
        state: str | None = None,
        run: str | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> Reply:
        return self._list(path(tenant, "audit", "findings"), after, limit, state=state, run=run)

    def finding(self, tenant: str, finding_id: str) -> Reply:
        return self._send("GET", path(tenant, "audit", "findings", finding_id))

    def acknowledge_finding(self, tenant: str, finding_id: str) -> Reply:
        return self._send("POST", path(tenant, "audit", "findings", finding_id, "acknowledge"))

    def accept_finding(
        self, tenant: str, finding_id: str, *, reason: str, days: int | None = None
    ) -> Reply:
        route = path(tenant, "audit", "findings", finding_id, "accept")
        return self._send("POST", route, given(reason=reason, days=days))
