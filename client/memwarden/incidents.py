"""What a responder calls: find, contain, size, roll back and report."""

from collections.abc import Iterable, Sequence
from typing import Required, Unpack

from memwarden.base import Base, Reply, given, path
from memwarden.recovery import Choosing, Origin


class Search(Origin, total=False):
    phrase: str | None
    bank: str | None
    subject: str | None
    after: str | None
    limit: int | None


class Suspicion(Origin, total=False):
    memories: Sequence[str] | None
    compare: int | None
    after: str | None
    limit: int | None


class NewIncident(Origin, total=False):
    reason: Required[str]
    memories: Sequence[str] | None
    contain: bool | None
    ends_at: str | None
    hold_days: int | None
    aware_at: str | None
    quarantine: Sequence[str] | None


class IncidentOperations(Base[Reply]):
    def search(self, tenant: str, **what: Unpack[Search]) -> Reply:
        return self._send("POST", path(tenant, "memories", "search"), given(**what))

    def trace(self, tenant: str, trace_id: str, *, context_sha256: str | None = None) -> Reply:
        """What was recalled and written in a turn."""
        body = given(trace_id=trace_id, context_sha256=context_sha256)
        return self._send("POST", path(tenant, "traces", "lookup"), body)

    def blast_radius(self, tenant: str, **what: Unpack[Suspicion]) -> Reply:
        return self._send("POST", path(tenant, "blast-radius"), given(**what))

    def open_incident(self, tenant: str, **incident: Unpack[NewIncident]) -> Reply:
        """Contain an origin, take a snapshot and hold the evidence."""
        return self._send("POST", path(tenant, "incidents"), given(**incident))

    def incidents(
        self, tenant: str, *, after: str | None = None, limit: int | None = None
    ) -> Reply:
        return self._list(path(tenant, "incidents"), after, limit)

    def incident(self, tenant: str, incident_id: str) -> Reply:
        return self._send("GET", path(tenant, "incidents", incident_id))

    def size_incident(
        self,
        tenant: str,
        incident_id: str,
        *,
        compare: int | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> Reply:
        route = path(tenant, "incidents", incident_id, "blast-radius")
        return self._list(route, after, limit, compare=compare)

    def roll_back_incident(self, tenant: str, incident_id: str, **how: Unpack[Choosing]) -> Reply:
        return self._send("POST", path(tenant, "incidents", incident_id, "rollbacks"), given(**how))

    def close_incident(self, tenant: str, incident_id: str) -> Reply:
        return self._send("POST", path(tenant, "incidents", incident_id, "close"))

    def report_incident(self, tenant: str, incident_id: str) -> Reply:
        return self._send("GET", path(tenant, "incidents", incident_id, "report"))

    def report_incidents(self, incidents: Iterable[tuple[str, str]]) -> Reply:
        """One report on several, each as its tenant and id. It needs the installation's admin."""
        named = [{"tenant": tenant, "id": incident_id} for tenant, incident_id in incidents]
        return self._send("POST", "/v1/incident-reports", {"incidents": named})
