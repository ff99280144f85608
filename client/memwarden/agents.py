"""What an agent calls. Its tenant comes from its token."""

from collections.abc import Mapping, Sequence
from typing import Any

from memwarden.base import Base, Reply, given


class AgentOperations(Base[Reply]):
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
        body = given(bank=bank, purpose=purpose, text=text, source=dict(source), key=key)
        body |= given(category=category, explicit=explicit, parents=parents, metadata=metadata)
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
        body = given(bank=bank, purpose=purpose, query=query, limit=limit, max_tokens=max_tokens)
        body |= given(include_untrusted=include_untrusted, trace_id=trace_id)
        return self._send("POST", "/v1/recall", {**body, "subject": subject})
