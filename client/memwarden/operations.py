"""One method for each route, shared by both clients."""

from collections.abc import Sequence
from typing import Unpack

from memwarden.agents import AgentOperations
from memwarden.answers import Bank, Empty, IssuedToken, Page, Revision, Tenant, Token
from memwarden.audits import AuditOperations
from memwarden.base import Paging, Reply, given, operation, path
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
    AgentOperations,
    AuditOperations,
    ErasureOperations,
    EvidenceOperations,
    FileOperations,
    GovernanceOperations,
    IdentityOperations,
    IncidentOperations,
    IndexOperations,
    RecoveryOperations,
    RequestOperations,
    KeyOperations,
    ScanOperations,
):
    @operation
    def create_tenant(self, tenant: str) -> Reply[Tenant]:
        return self._send("POST", "/v1/tenants", {"id": tenant})

    @operation
    def tenants(self, **page: Unpack[Paging]) -> Reply[Page[Tenant]]:
        return self._list("/v1/tenants", page)

    @operation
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
    ) -> Reply[IssuedToken]:
        body = given(name=name, role=role, banks=banks, purposes=purposes, subject=subject)
        return self._send("POST", path(tenant, "tokens"), body | given(source_kinds=source_kinds))

    @operation
    def tokens(self, tenant: str, **page: Unpack[Paging]) -> Reply[Page[Token]]:
        return self._list(path(tenant, "tokens"), page)

    @operation
    def revoke_token(self, tenant: str, token_id: str) -> Reply[Empty]:
        return self._send("DELETE", path(tenant, "tokens", token_id))

    @operation
    def banks(self, tenant: str, **page: Unpack[Paging]) -> Reply[Page[Bank]]:
        return self._list(path(tenant, "banks"), page)

    @operation
    def revisions(
        self, tenant: str, memory_id: str, **page: Unpack[Paging]
    ) -> Reply[Page[Revision]]:
        """A memory's history, with the text and provenance of each revision."""
        return self._list(path(tenant, "memories", memory_id, "revisions"), page)
