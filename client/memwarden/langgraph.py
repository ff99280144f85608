"""A LangGraph store whose items are governed memories. Only this module needs `langgraph`."""

import asyncio
import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from string import ascii_lowercase
from typing import Any

from langgraph.config import get_config
from langgraph.store.base import (
    BaseStore,
    GetOp,
    InvalidNamespaceError,
    Item,
    ListNamespacesOp,
    PutOp,
    SearchItem,
    SearchOp,
)
from langgraph.store.memory import InMemoryStore

from memwarden.answers import Recalled
from memwarden.base import Json, given
from memwarden.clients import Client
from memwarden.errors import ApiError, MemwardenError

MAX_ITEMS = 1000  # that one read can give
_BYTES_AT_ONCE = 100_000  # so a request has under 1,000 writes, and is soon answered

Namespace = tuple[str, ...]


class GovernedStore(BaseStore):  # type: ignore[misc]
    """In a namespace, the label after `root` is the subject.

    A run's `configurable` may give `memwarden_source` in place of `source`, and `trace_id`.
    """

    def __init__(
        self,
        client: Client,
        *,
        bank: str,
        purpose: str,
        source: Mapping[str, str],
        root: Sequence[str] = ("memories",),
    ) -> None:
        self._client, self._bank, self._purpose = client, bank, purpose
        self._source, self._root = source, tuple(root)

    def batch(self, ops: Iterable[Any]) -> list[Any]:
        kinds: dict[type, Any] = {
            GetOp: self._get,
            PutOp: self._delete,
            SearchOp: self._search,
            ListNamespacesOp: self._list_namespaces,
        }
        results: list[Any] = []
        for are_writes, run in groupby(ops, lambda op: type(op) is PutOp and op.value is not None):
            alike = list(run)
            results += self._put(alike) if are_writes else [kinds[type(op)](op) for op in alike]
        return results

    async def abatch(self, ops: Iterable[Any]) -> list[Any]:
        return await asyncio.to_thread(self.batch, list(ops))

    def _get(self, op: GetOp) -> Item | None:
        found = self._client.look_up(**self._turn(op.namespace), key=_key(op))["memories"]
        if not found:
            return None
        times = dict.fromkeys(("created_at", "updated_at"), found[0]["created_at"])
        return Item(namespace=op.namespace, key=op.key, value=found[0]["metadata"], **times)

    def _delete(self, op: PutOp) -> None:
        turn = self._turn(op.namespace)
        found = self._client.look_up(**turn, key=_key(op), include_untrusted=True)
        for memory_id in {each["id"] for each in found["memories"]}:
            self._client.forget(memory_id)

    def _put(self, ops: list[PutOp]) -> list[None]:
        for writes in _in_requests(map(self._as_write, ops)):
            if len(writes) == 1:
                self._client.remember(**writes[0])
                continue
            for each in self._client.remember_many(writes)["items"]:
                if each["status"] >= 400:
                    raise ApiError(each["status"], dict(each))
        return [None] * len(ops)

    def _as_write(self, op: PutOp) -> Json:
        depths = range(len(self._root) + 1, len(op.namespace) + 1)
        return given(
            **self._turn(op.namespace),
            key=_key(op),
            text="\n".join(_lines(op.value)) or "{}",
            metadata=dict(op.value),
            labels=[{"name": _label(op.namespace[:depth])} for depth in depths],
            source=dict(_configured("memwarden_source") or self._source),
        )

    def _search(self, op: SearchOp) -> list[SearchItem]:
        prefix, wanted = tuple(op.namespace_prefix), op.offset + op.limit
        read = partial(self._client.look_up, label=_label(prefix))
        if op.query:
            read = partial(self._client.recall, query=op.query)
        # Whatever is read is logged as served, so more is asked for only if too few fit.
        for limit in sorted({min(max(wanted, 1), MAX_ITEMS), MAX_ITEMS}):
            found = read(**self._turn(prefix), limit=limit)["memories"]
            items = _fitting(list(_items(found, scored=bool(op.query))), prefix, op.filter)
            if len(items) >= wanted or len(found) < limit:
                return items[op.offset : wanted]
        if op.query:
            return items[op.offset : wanted]
        raise _too_many()

    def _list_namespaces(self, op: ListNamespacesOp) -> list[Namespace]:
        starts = (each.path for each in op.match_conditions or () if each.match_type == "prefix")
        own = tuple(next(starts, ()))[: len(self._root) + 1]
        turn = self._turn(() if "*" in own else own)
        found = self._client.look_up(**turn, label=_label(own), limit=MAX_ITEMS)["memories"]
        if len(found) == MAX_ITEMS:
            raise _too_many()
        return list(_copy_of(_items(found, scored=False)).batch([op])[0])

    def _turn(self, namespace: Sequence[str]) -> Any:
        *root, subject = namespace[: len(self._root) + 1] or [""]
        if not subject or tuple(root) != self._root:
            raise InvalidNamespaceError(f"A namespace must be {self._root}, and then a subject.")
        scope = {"bank": self._bank, "purpose": self._purpose, "subject": subject}
        return {**scope, "trace_id": _configured("trace_id")}


def _configured(name: str) -> Any:
    with suppress(RuntimeError):  # outside a run
        return get_config().get("configurable", {}).get(name)
    return None


def _in_requests(writes: Iterable[Json]) -> Iterator[list[Json]]:
    part, size = list[Json](), 0
    for write in writes:
        if size >= _BYTES_AT_ONCE:
            yield part
            part, size = [], 0
        part.append(write)
        size += len(json.dumps(write))
    yield part


def _key(op: GetOp | PutOp) -> str:
    return json.dumps(["langgraph", *op.namespace, op.key], ensure_ascii=False)


def _label(prefix: Sequence[str]) -> str:
    """Only letters, which the gate has no cause to redact."""
    digest = hashlib.sha256(json.dumps(list(prefix)).encode()).digest()
    return "langgraph " + "".join(ascii_lowercase[byte % 26] for byte in digest[:16])


def _lines(value: object, name: str = "") -> Iterator[str]:
    """What is searched. Each value follows its name, by which the gate knows a password."""
    if isinstance(value, Mapping):
        for inner_name, inner in value.items():
            yield from _lines(inner, inner_name)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _lines(inner, name)
    else:
        yield f"{name}: {value}"


def _items(memories: list[Recalled], *, scored: bool) -> Iterator[SearchItem]:
    """The bank may hold other memories too."""
    for each in memories:
        if each["key"] and each["key"].startswith('["langgraph", '):
            with suppress(ValueError):
                _, *namespace, key = json.loads(each["key"])
                time, score = each["created_at"], each["score"] if scored else None
                yield SearchItem(tuple(namespace), key, each["metadata"], time, time, score)


def _fitting(items: list[SearchItem], prefix: Namespace, where: Json | None) -> list[SearchItem]:
    found = _copy_of(items).search(prefix, filter=where, limit=len(items))
    fits = {(each.namespace, each.key) for each in found}
    return [each for each in items if (each.namespace, each.key) in fits]


def _copy_of(items: Iterable[SearchItem]) -> InMemoryStore:
    """So that filters and namespaces match by LangGraph's own rules."""
    store = InMemoryStore()
    store.batch([PutOp(each.namespace, each.key, each.value) for each in items])
    return store


def _too_many() -> MemwardenError:
    return MemwardenError(f"This needs more than {MAX_ITEMS:,} items. Name a deeper namespace.")
