"""One method for each route, shared by both clients. Answers are the API's JSON, as dicts."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeVar
from urllib.parse import quote

Json = dict[str, Any]
Reply = TypeVar("Reply")


def _path(tenant: str, *parts: str) -> str:
    # Dots are escaped too, so that no client or proxy takes a name for "." or "..".
    names = (quote(part, safe="").replace(".", "%2E") for part in (tenant, *parts))
    return "/v1/tenants/" + "/".join(names)


def _given(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


class Operations(ABC, Generic[Reply]):
    @abstractmethod
    def _send(
        self, method: str, path: str, body: Json | None = None, query: Json | None = None
    ) -> Reply: ...

    def _list(self, path: str, after: str | None, limit: int | None, **query: Any) -> Reply:
        return self._send("GET", path, query=_given(after=after, limit=limit, **query))

    def remember(
        self,
        *,
        bank: str,
        subject: str | None,
        purpose: str,
        text: str,
        source: Mapping[str, str],
        category: str | None = None,
        explicit: bool | None = None,
        key: str | None = None,
        parents: Sequence[str] | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Reply:
        """Write a memory. `source` is `{"kind": ..., "id": ...}`."""
        body = _given(bank=bank, purpose=purpose, text=text, source=dict(source), key=key)
        body |= _given(category=category, explicit=explicit, parents=parents, metadata=metadata)
        return self._send("POST", "/v1/memories", {**body, "subject": subject})

    def remember_many(self, writes: Sequence[Mapping[str, Any]]) -> Reply:
        """Write up to 1,000 memories. A refused one does not raise: check each item's `status`."""
        return self._send("POST", "/v1/memories/batch", {"items": list(writes)})

    def recall(
        self,
        *,
        bank: str,
        subject: str | None,
        purpose: str,
        query: str,
        limit: int | None = None,
        max_tokens: int | None = None,
        include_untrusted: bool | None = None,
        trace_id: str | None = None,
    ) -> Reply:
        body = _given(bank=bank, purpose=purpose, query=query, limit=limit, max_tokens=max_tokens)
        body |= _given(include_untrusted=include_untrusted, trace_id=trace_id)
        return self._send("POST", "/v1/recall", {**body, "subject": subject})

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
        body = _given(name=name, role=role, banks=banks, purposes=purposes, subject=subject)
        return self._send("POST", _path(tenant, "tokens"), body | _given(source_kinds=source_kinds))

    def tokens(self, tenant: str, *, after: str | None = None, limit: int | None = None) -> Reply:
        return self._list(_path(tenant, "tokens"), after, limit)

    def revoke_token(self, tenant: str, token_id: str) -> Reply:
        return self._send("DELETE", _path(tenant, "tokens", token_id))

    def declare_purpose(self, tenant: str, name: str, *, basis: str) -> Reply:
        return self._send("PUT", _path(tenant, "purposes", name), {"basis": basis})

    def purposes(self, tenant: str, *, after: str | None = None, limit: int | None = None) -> Reply:
        return self._list(_path(tenant, "purposes"), after, limit)

    def record_consent(
        self, tenant: str, *, subject: str, purpose: str, granted: bool, category: str | None = None
    ) -> Reply:
        body = _given(subject=subject, purpose=purpose, granted=granted, category=category)
        return self._send("POST", _path(tenant, "consents"), body)

    def banks(self, tenant: str, *, after: str | None = None, limit: int | None = None) -> Reply:
        return self._list(_path(tenant, "banks"), after, limit)

    def revisions(
        self, tenant: str, memory_id: str, *, after: str | None = None, limit: int | None = None
    ) -> Reply:
        """A memory's history, with the text and provenance of each revision."""
        return self._list(_path(tenant, "memories", memory_id, "revisions"), after, limit)

    def kill(self, tenant: str, *, scope: str, reason: str, target: str | None = None) -> Reply:
        body = _given(scope=scope, target=target, reason=reason)
        return self._send("POST", _path(tenant, "kill-switches"), body)

    def kill_switches(
        self, tenant: str, *, after: str | None = None, limit: int | None = None
    ) -> Reply:
        return self._list(_path(tenant, "kill-switches"), after, limit)

    def lift(self, tenant: str, switch_id: str) -> Reply:
        return self._send("DELETE", _path(tenant, "kill-switches", switch_id))

    def snapshot(self, tenant: str, bank: str, *, name: str | None = None) -> Reply:
        return self._send("POST", _path(tenant, "banks", bank, "snapshots"), _given(name=name))

    def snapshots(
        self, tenant: str, bank: str, *, after: str | None = None, limit: int | None = None
    ) -> Reply:
        return self._list(_path(tenant, "banks", bank, "snapshots"), after, limit)

    def diff(
        self,
        tenant: str,
        bank: str,
        *,
        since: str,
        to: str | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> Reply:
        """What changed from the snapshot `since` to the snapshot `to`, or to now."""
        between = {"from": since, "to": to}
        return self._list(_path(tenant, "banks", bank, "diff"), after, limit, **between)

    def rollback(
        self,
        tenant: str,
        bank: str,
        *,
        to: str | None = None,
        source: str | None = None,
        writer: str | None = None,
        dry_run: bool = False,
    ) -> Reply:
        body = _given(to=to, source=source, writer=writer, dry_run=dry_run)
        return self._send("POST", _path(tenant, "banks", bank, "rollbacks"), body)

    def start_erasure(
        self, tenant: str, subject: str, *, aliases: Sequence[str] = (), dry_run: bool = False
    ) -> Reply:
        body = _given(subject=subject, aliases=aliases, dry_run=dry_run)
        return self._send("POST", _path(tenant, "erasures"), body)

    def erasure(self, tenant: str, erasure_id: str) -> Reply:
        return self._send("GET", _path(tenant, "erasures", erasure_id))

    def erasures(self, tenant: str, *, after: str | None = None, limit: int | None = None) -> Reply:
        return self._list(_path(tenant, "erasures"), after, limit)

    def receipt(self, tenant: str, erasure_id: str, *, attempt: int | None = None) -> Reply:
        path = _path(tenant, "erasures", erasure_id, "receipt")
        return self._send("GET", path, query=_given(attempt=attempt))

    def reopen(self, tenant: str, subject: str) -> Reply:
        """Let an erased subject be written about again. Nothing that was erased comes back."""
        return self._send("POST", _path(tenant, "reopenings"), {"subject": subject})

    def audit_events(
        self, tenant: str, *, after: str | None = None, limit: int | None = None
    ) -> Reply:
        return self._list(_path(tenant, "audit", "events"), after, limit)

    def audit_checkpoint(self, tenant: str) -> Reply:
        return self._send("GET", _path(tenant, "audit", "checkpoint"))

    def inclusion_proof(self, tenant: str, seq: int) -> Reply:
        return self._send("GET", _path(tenant, "audit", "inclusion"), query={"seq": seq})

    def consistency_proof(self, tenant: str, old_size: int) -> Reply:
        return self._send("GET", _path(tenant, "audit", "consistency"), query={"from": old_size})
