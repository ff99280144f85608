"""What an agent calls. Its tenant comes from its token."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, Required, TypedDict, Unpack

from memwarden.answers import (
    BatchAnswer,
    Checked,
    Empty,
    Filtered,
    Imported,
    Logged,
    Memory,
    Recall,
    Verdict,
    Written,
)
from memwarden.base import Base, Json, Reply, given, operation, segment


class Scope(TypedDict):
    bank: str
    subject: str | None
    purpose: str


class Statement(TypedDict, total=False):
    text: Required[str]
    source: Required[Mapping[str, str]]  # {"kind": ..., "id": ...}
    category: str | None
    type: str | None
    labels: Sequence[Mapping[str, Any]] | None  # each {"name": ..., "confidence": ...}
    explicit: bool | None
    parents: Sequence[str] | None
    metadata: Mapping[str, Any] | None
    trace_id: str | None


class Write(Scope, Statement, total=False):
    key: str | None


class RecallOptions(Scope, total=False):
    max_tokens: int | None
    include_untrusted: bool | None
    trace_id: str | None


def _body(fields: Mapping[str, Any], **more: Any) -> Json:
    """Leaves out what is None, except the subject: a null one means "about nobody"."""
    body = given(**fields, **more) | {name: fields[name] for name in fields.keys() & {"subject"}}
    return body | ({"source": dict(body["source"])} if "source" in body else {})


def _once(idempotency_key: str | None, if_match: int | None = None) -> Json:
    tag = None if if_match is None else f'"{if_match}"'
    return given(**{"Idempotency-Key": idempotency_key, "If-Match": tag})


class AgentOperations(Base):
    """An `idempotency_key` makes a call safe to repeat. `if_match` is the revision you read."""

    @operation
    def remember(
        self,
        *,
        idempotency_key: str | None = None,
        if_match: int | None = None,
        **write: Unpack[Write],
    ) -> Reply[Written]:
        headers = _once(idempotency_key, if_match)
        return self._send("POST", "/v1/memories", _body(write), headers=headers)

    @operation
    def remember_many(
        self, writes: Sequence[Mapping[str, Any]], *, idempotency_key: str | None = None
    ) -> Reply[BatchAnswer]:
        """Write up to 1,000 memories. A refused one does not raise: check each item's `status`."""
        body = {"items": list(writes)}
        return self._send("POST", "/v1/memories/batch", body, headers=_once(idempotency_key))

    @operation
    def import_memories(
        self,
        /,
        content: str,
        *,
        file_format: str,
        idempotency_key: str | None = None,
        **defaults: Any,
    ) -> Reply[Imported]:
        """Write the entries of a `json`, `jsonl` or `markdown` file. Check its `errors`."""
        body = {"format": file_format, "content": content, "defaults": given(**defaults)}
        return self._send("POST", "/v1/memories/import", body, headers=_once(idempotency_key))

    @operation
    def memory(
        self, memory_id: str, *, include_untrusted: bool | None = None, trace_id: str | None = None
    ) -> Reply[Memory]:
        query, turn = given(include_untrusted=include_untrusted), given(**{"X-Trace-Id": trace_id})
        return self._send("GET", f"/v1/memories/{segment(memory_id)}", query=query, headers=turn)

    @operation
    def update(
        self,
        memory_id: str,
        *,
        idempotency_key: str | None = None,
        if_match: int | None = None,
        **statement: Unpack[Statement],
    ) -> Reply[Written]:
        route, headers = f"/v1/memories/{segment(memory_id)}", _once(idempotency_key, if_match)
        return self._send("PUT", route, _body(statement), headers=headers)

    @operation
    def forget(
        self, memory_id: str, *, idempotency_key: str | None = None, if_match: int | None = None
    ) -> Reply[Empty]:
        headers = _once(idempotency_key, if_match)
        return self._send("DELETE", f"/v1/memories/{segment(memory_id)}", headers=headers)

    @operation
    def recall(
        self,
        *,
        query: str,
        limit: int | None = None,
        hops: int | None = None,
        recency: float | None = None,
        rerank: bool | None = None,
        **options: Unpack[RecallOptions],
    ) -> Reply[Recall]:
        body = _body(options, query=query, limit=limit, hops=hops, recency=recency, rerank=rerank)
        return self._send("POST", "/v1/recall", body)

    @operation
    def add_context(self, recall_id: str, context: str) -> Reply[Logged]:
        """Log the context as your model got it, after compression. Only its hash is sent."""
        body = {"sha256": hashlib.sha256(context.encode()).hexdigest()}
        return self._send("PUT", f"/v1/recalls/{segment(recall_id)}/context", body)

    @operation
    def look_up(
        self,
        *,
        key: str | None = None,
        label: str | None = None,
        min_confidence: float | None = None,
        limit: int | None = None,
        **options: Unpack[RecallOptions],
    ) -> Reply[Recall]:
        body = _body(options, key=key, label=label, min_confidence=min_confidence, limit=limit)
        return self._send("POST", "/v1/lookup", body)

    @operation
    def summary_candidates(
        self,
        *,
        older_than_days: float | None = None,
        category: str | None = None,
        limit: int | None = None,
        **options: Unpack[RecallOptions],
    ) -> Reply[Recall]:
        body = _body(options, older_than_days=older_than_days, category=category, limit=limit)
        return self._send("POST", "/v1/summaries/candidates", body)

    @operation
    def write_summary(
        self,
        *,
        text: str,
        parents: Sequence[str],
        category: str | None = None,
        key: str | None = None,
        labels: Sequence[Mapping[str, Any]] | None = None,
        trace_id: str | None = None,
        idempotency_key: str | None = None,
        if_match: int | None = None,
        **scope: Unpack[Scope],
    ) -> Reply[Written]:
        body = _body(scope, text=text, parents=parents, category=category, key=key, labels=labels)
        body |= given(trace_id=trace_id)
        return self._send("POST", "/v1/summaries", body, headers=_once(idempotency_key, if_match))

    @operation
    def check(self, **write: Unpack[Write]) -> Reply[Checked]:
        """What would become of a write. Nothing is stored."""
        return self._send("POST", "/v1/gate/check", _body(write))

    @operation
    def admit(
        self,
        *,
        idempotency_key: str | None = None,
        if_match: int | None = None,
        **write: Unpack[Write],
    ) -> Reply[Written]:
        """Gate a write for a store of your own. Store the `text` answered, with its `id`."""
        headers = _once(idempotency_key, if_match)
        return self._send("POST", "/v1/gate/admit", _body(write), headers=headers)

    @operation
    def filter(
        self, items: Sequence[Mapping[str, Any]], **options: Unpack[RecallOptions]
    ) -> Reply[Filtered]:
        """Keep those of your own store's results, each `{"id", "text"}`, that may be seen now."""
        return self._send("POST", "/v1/gate/filter", _body(options, items=list(items)))

    @operation
    def check_action(
        self, *, tool: str, memories: Sequence[str], **scope: Unpack[Scope]
    ) -> Reply[Verdict]:
        """Whether these memories may justify a call of the tool. Check the answer's `allowed`."""
        return self._send("POST", "/v1/gate/action", _body(scope, tool=tool, memories=memories))
