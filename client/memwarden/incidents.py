"""What a responder calls: find, contain, size, roll back and report."""

from collections.abc import Iterable, Sequence
from typing import Required, Unpack

from memwarden.answers import (
    BlastRadius,
    Incident,
    IncidentReport,
    OpenedIncident,
    Page,
    Rollback,
    Shown,
    Turn,
)
from memwarden.base import Base, Paging, Reply, given, operation, path
from memwarden.recovery import Choosing, Origin


class Search(Origin, Paging, total=False):
    phrase: str | None
    bank: str | None
    subject: str | None


class Suspicion(Origin, Paging, total=False):
    memories: Sequence[str] | None
    compare: int | None


class NewIncident(Origin, total=False):
    reason: Required[str]
    memories: Sequence[str] | None
    contain: bool | None
    ends_at: str | None
    hold_days: int | None
    aware_at: str | None
    quarantine: Sequence[str] | None


class IncidentOperations(Base):
    @operation
    def search(self, tenant: str, **what: Unpack[Search]) -> Reply[Page[Shown]]:
        return self._send("POST", path(tenant, "memories", "search"), given(**what))

    @operation
    def trace(
        self, tenant: str, trace_id: str, *, context_sha256: str | None = None
    ) -> Reply[Turn]:
        """What was recalled and written in a turn."""
        body = given(trace_id=trace_id, context_sha256=context_sha256)
        return self._send("POST", path(tenant, "traces", "lookup"), body)

    @operation
    def blast_radius(self, tenant: str, **what: Unpack[Suspicion]) -> Reply[BlastRadius]:
        return self._send("POST", path(tenant, "blast-radius"), given(**what))

    @operation
    def open_incident(self, tenant: str, **incident: Unpack[NewIncident]) -> Reply[OpenedIncident]:
        """Contain an origin, take a snapshot and hold the evidence."""
        return self._send("POST", path(tenant, "incidents"), given(**incident))

    @operation
    def incidents(self, tenant: str, **page: Unpack[Paging]) -> Reply[Page[Incident]]:
        return self._list(path(tenant, "incidents"), page)

    @operation
    def incident(self, tenant: str, incident_id: str) -> Reply[Incident]:
        return self._send("GET", path(tenant, "incidents", incident_id))

    @operation
    def size_incident(
        self, tenant: str, incident_id: str, *, compare: int | None = None, **page: Unpack[Paging]
    ) -> Reply[BlastRadius]:
        route = path(tenant, "incidents", incident_id, "blast-radius")
        return self._list(route, page, compare=compare)

    @operation
    def roll_back_incident(
        self, tenant: str, incident_id: str, **how: Unpack[Choosing]
    ) -> Reply[Rollback]:
        return self._send("POST", path(tenant, "incidents", incident_id, "rollbacks"), given(**how))

    @operation
    def close_incident(self, tenant: str, incident_id: str) -> Reply[Incident]:
        return self._send("POST", path(tenant, "incidents", incident_id, "close"))

    @operation
    def report_incident(self, tenant: str, incident_id: str) -> Reply[IncidentReport]:
        return self._send("GET", path(tenant, "incidents", incident_id, "report"))

    @operation
    def report_incidents(self, incidents: Iterable[tuple[str, str]]) -> Reply[IncidentReport]:
        """One report on several, each as its tenant and id. It needs the installation's admin."""
        named = [{"tenant": tenant, "id": incident_id} for tenant, incident_id in incidents]
        return self._send("POST", "/v1/incident-reports", {"incidents": named})
