"""Audits and their findings."""

from collections.abc import Sequence
from typing import Unpack

from memwarden.answers import AuditFinding, Clock, Page, Run, StoreHealth
from memwarden.base import Base, Paging, Reply, given, operation, path


class AuditOperations(Base):
    @operation
    def start_audit(self, tenant: str, *, checks: Sequence[str] | None = None) -> Reply[Run]:
        """Follow it with `audit_run` until its `finished_at` is set."""
        return self._send("POST", path(tenant, "audit", "runs"), given(checks=checks))

    @operation
    def audit_run(self, tenant: str, run_id: str) -> Reply[Run]:
        return self._send("GET", path(tenant, "audit", "runs", run_id))

    @operation
    def audit_runs(self, tenant: str, **page: Unpack[Paging]) -> Reply[Page[Run]]:
        return self._list(path(tenant, "audit", "runs"), page)

    @operation
    def store_health(self, tenant: str) -> Reply[Page[StoreHealth]]:
        """What the audits last saw of each attached store."""
        return self._send("GET", path(tenant, "audit", "stores"))

    @operation
    def findings(
        self,
        tenant: str,
        *,
        state: str | None = None,
        run: str | None = None,
        **page: Unpack[Paging],
    ) -> Reply[Page[AuditFinding]]:
        return self._list(path(tenant, "audit", "findings"), page, state=state, run=run)

    @operation
    def finding(self, tenant: str, finding_id: str) -> Reply[AuditFinding]:
        return self._send("GET", path(tenant, "audit", "findings", finding_id))

    @operation
    def acknowledge_finding(self, tenant: str, finding_id: str) -> Reply[AuditFinding]:
        return self._send("POST", path(tenant, "audit", "findings", finding_id, "acknowledge"))

    @operation
    def accept_finding(
        self, tenant: str, finding_id: str, *, reason: str, days: int | None = None
    ) -> Reply[AuditFinding]:
        route = path(tenant, "audit", "findings", finding_id, "accept")
        return self._send("POST", route, given(reason=reason, days=days))

    @operation
    def clock(self) -> Reply[Clock]:
        return self._send("GET", "/v1/clock")

    @operation
    def accept_clock(self, *, today: str) -> Reply[Clock]:
        """Believe a system clock that has jumped ahead. `today` is YYYY-MM-DD."""
        return self._send("POST", "/v1/clock/accept", {"today": today})
