"""One method for each route, shared by both clients."""

from collections.abc import Sequence

from memwarden.agents import AgentOperations
from memwarden.audits import AuditOperations
from memwarden.base import Reply, given, path
from memwarden.captures import CaptureOperations
from memwarden.erasure import ErasureOperations
from memwarden.evidence import EvidenceOperations
from memwarden.files import FileOperations
from memwarden.governance import GovernanceOperations
from memwarden.identity import IdentityOperations
from memwarden.incidents import IncidentOperations
from memwarden.indexes import IndexOperations
from memwarden.keys import KeyOperations
from memwarden.recovery import RecoveryOperations
from memwarden.requests import RequestOperations
from memwarden.scans import ScanOperations


class Operations(
    AgentOperations[Reply],
    AuditOperations[Reply],
    CaptureOperations[Reply],
    ErasureOperations[Reply],
    EvidenceOperations[Reply],
    FileOperations[Reply],
    GovernanceOperations[Reply],
    IdentityOperations[Reply],
    IncidentOperations[Reply],
    IndexOperations[Reply],
    RecoveryOperations[Reply],
    RequestOperations[Reply],
    KeyOperations[Reply],
    ScanOperations[Reply],
):
    def create_tenant(self, tenant: str) -> Reply:
        return self._send("POST", "/v1/tenants", {"id": tenant})

    def tenants(self, *, after: str | None = None, limit: int | None = None) -> Reply:
        return self._list("/v1/tenants", after, limit)

    def create_token(
        self,
        tenant: str,
        *,
        name: str,
        role: str,
        banks: Sequence[str] | None = None,
        purposes: Sequence[str] | None = None,
        subject: str | None = None,
        source_kinds: Sequence[str] | None = None,
    ) -> Reply:
        body = given(name=name, role=role, banks=banks, purposes=purposes, subject=subject)
        return self._send("POST", path(tenant, "tokens"), body | given(source_kinds=source_kinds))

    def tokens(self, tenant: str, *, after: str | None = None, limit: int | None = None) -> Reply:
        return self._list(path(tenant, "tokens"), after, limit)

    def revoke_token(self, tenant: str, token_id: str) -> Reply:
        return self._send("DELETE", path(tenant, "tokens", token_id))

    def banks(self, tenant: str, *, after: str | None = None, limit: int | None = None) -> Reply:
        return self._list(path(tenant, "banks"), after, limit)

    def revisions(
        self, tenant: str, memory_id: str, *, after: str | None = None, limit: int | None = None
    ) -> Reply:
        """A memory's history, with the text and provenance of each revision."""
        return self._list(path(tenant, "memories", memory_id, "revisions"), after, limit)
