"""The audit log, its proofs and its exports."""

from typing import IO, Unpack

from memwarden.answers import Archived, Downloaded, Event, Feed, Page, Proof, SignedHead
from memwarden.base import Base, Paging, Reply, given, operation, path


class EvidenceOperations(Base):
    @operation
    def audit_events(self, tenant: str, **page: Unpack[Paging]) -> Reply[Page[Event]]:
        return self._list(path(tenant, "audit", "events"), page)

    @operation
    def audit_entries(self, tenant: str, **page: Unpack[Paging]) -> Reply[Page[str]]:
        """The events as strings, each the exact text of its leaf."""
        return self._list(path(tenant, "audit", "entries"), page)

    @operation
    def ocsf_events(self, tenant: str, **page: Unpack[Paging]) -> Reply[Feed]:
        """The events in OCSF. To resume, pass the last page's `cursor` as `after`."""
        return self._list(path(tenant, "audit", "ocsf"), page)

    @operation
    def audit_checkpoint(self, tenant: str) -> Reply[SignedHead]:
        return self._send("GET", path(tenant, "audit", "checkpoint"))

    @operation
    def inclusion_proof(self, tenant: str, seq: int, *, size: int | None = None) -> Reply[Proof]:
        """With `size`, the proof leads to the checkpoint of that size."""
        query = given(seq=seq, size=size)
        return self._send("GET", path(tenant, "audit", "inclusion"), query=query)

    @operation
    def consistency_proof(
        self, tenant: str, old_size: int, *, size: int | None = None
    ) -> Reply[Proof]:
        query = {"from": old_size, **given(size=size)}
        return self._send("GET", path(tenant, "audit", "consistency"), query=query)

    @operation
    def archive_events(self, tenant: str, *, before: str) -> Reply[Archived]:
        """Move older events to the server's archive. Call again while the answer has `more`."""
        return self._send("POST", path(tenant, "audit", "archive"), {"before": before})

    @operation
    def evidence_pack(
        self, tenant: str, file: IO[bytes], *, since: str, until: str
    ) -> Reply[Downloaded]:
        """Write the period's ZIP file to `file`. A long log needs a client with a long timeout."""
        return self._download(path(tenant, "evidence-packs"), {"from": since, "to": until}, file)
