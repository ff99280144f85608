"""Puts the gate in front of a mem0 `Memory`. It imports nothing of mem0's."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import UTC, datetime
from typing import Any, TypedDict, Unpack

from memwarden.answers import Written
from memwarden.base import Json
from memwarden.clients import Client
from memwarden.errors import ApiError

LINK = "memwarden_id"  # in a memory's metadata
OWNER_EVENT = "OWNER"  # in mem0's history, where the `mem0` connector reads it
_EXTRACTION = {"kind": "agent", "id": "mem0"}

Message = Mapping[str, Any]


class Turn(TypedDict, total=False):
    trace_id: str | None
    include_untrusted: bool | None
    max_tokens: int | None


@dataclass
class GatedMemory:
    """It offers only what it can gate. Use the `Memory` itself for anything else."""

    memory: Any
    client: Client
    _: KW_ONLY
    bank: str
    purpose: str

    def add(
        self,
        messages: str | Message | Sequence[Message],
        *,
        user_id: str,
        source: Mapping[str, str],
        infer: bool = True,
        metadata: Mapping[str, Any] | None = None,
        parents: Sequence[str] = (),
        category: str | None = None,
        explicit: bool | None = None,
        trace_id: str | None = None,
        **options: Any,
    ) -> Json:
        """As mem0's. `withheld` lists what the gate quarantined, which mem0 does not keep."""
        user_id = user_id.strip()  # as mem0 does
        write: Any = {**self._scope(user_id), "category": category, "trace_id": trace_id}
        said = self._admit(
            _listed(messages), source, parents, {**write, "explicit": explicit}, metadata
        )
        passed = [(message, each) for message, each in said if each["state"] == "active"]
        withheld = [each for _, each in said if each["state"] != "active"]
        results = []
        for group in [passed] if infer and passed else ([each] for each in passed):
            admitted = [each for _, each in group]
            stored = self.memory.add(
                [{**message, "content": each["text"]} for message, each in group],
                user_id=user_id,
                infer=infer,
                metadata=admitted[0]["metadata"] | ({} if infer else {LINK: admitted[0]["id"]}),
                **options,
            )["results"]
            for each in stored:
                self._note_owner(each["id"], user_id)
            for each in stored:
                entry = self._link(each, admitted, write) if infer else admitted[0]
                if entry["state"] == "active":
                    results.append({**each, "memory": entry["text"], LINK: entry["id"]})
                else:
                    withheld.append(entry)
        return {"results": results, "withheld": withheld}

    def search(self, query: str, *, filters: Mapping[str, Any], **options: Any) -> Json:
        """As mem0's, for one `user_id`. It adds `context` and `dropped`, and takes a `Turn`."""
        turn, user_id = _take_turn(options), _user_in(filters)
        found = self.memory.search(query, filters=dict(filters), **options)
        return self._filter(found["results"], user_id, **turn)

    def get_all(self, *, filters: Mapping[str, Any], **options: Any) -> Json:
        turn, user_id = _take_turn(options), _user_in(filters)
        found = self.memory.get_all(filters=dict(filters), **options)
        return self._filter(found["results"], user_id, **turn)

    def delete(self, memory_id: str) -> Json:
        if link := _link_of(self.memory.get(memory_id) or {}):
            try:
                self.client.forget(link)
            except ApiError as error:
                if error.code != "not_found":
                    raise
        return dict(self.memory.delete(memory_id))

    def _admit(
        self,
        messages: list[Message],
        source: Mapping[str, str],
        parents: Sequence[str],
        write: Any,
        metadata: Mapping[str, Any] | None,
    ) -> list[tuple[Message, Written]]:
        """An assistant's message is as trusted as all that came before it. It cites the last such
        message in place of all that this one cited, so lineage grows in step with the talk."""
        said: list[tuple[Message, Written]] = []
        before = list(parents)
        for message in messages:
            kind = {"user": source["kind"], "assistant": "agent"}.get(message["role"], "tool")
            admitted = self.client.admit(
                **write,
                text=message["content"],
                source={**source, "kind": kind},
                parents=before if kind == "agent" else [],
                metadata=metadata,
            )
            said.append((message, admitted))
            before = [_cited(admitted)] if kind == "agent" else [*before, _cited(admitted)]
        return said

    def _link(self, extracted: Json, said: list[Written], write: Any) -> Written:
        """Until this has run, a search drops the memory as one of unknown origin."""
        admitted = self.client.admit(
            **write,
            text=extracted["memory"],
            source=_EXTRACTION,
            parents=list(map(_cited, said)),
        )
        if admitted["state"] == "active":
            self.memory.update(extracted["id"], admitted["text"], {LINK: admitted["id"]})
        else:  # or mem0 would show it to its model at the next `add`
            self.memory.delete(extracted["id"])
        return admitted

    def _note_owner(self, memory_id: str, user_id: str) -> None:
        """mem0's history outlives a memory, and does not say whose it was."""
        now = datetime.now(UTC).isoformat()
        self.memory.db.add_history(
            memory_id, None, None, OWNER_EVENT, created_at=now, actor_id=user_id
        )

    def _filter(self, found: list[Json], user_id: str, **turn: Unpack[Turn]) -> Json:
        # A filter with OR can reach another user's memories, and one without an id shows no owner.
        own = [each for each in found if each.get("user_id") == user_id]
        items = [{"id": _link_of(each), "text": each["memory"]} for each in own]
        answer = self.client.filter(items, **self._scope(user_id), **turn)
        results = [
            {
                **own[each["index"]],
                "memory": each["text"],
                "trust": each["trust"],
                LINK: each["id"],
            }
            | ({} if each["trust"] == "trusted" else {"metadata": None})  # the gate never saw it
            for each in answer["memories"]
        ]
        dropped = [{"id": own[d["index"]]["id"], "reason": d["reason"]} for d in answer["dropped"]]
        logged = {"context": answer["context"], "recall_id": answer["recall_id"]}
        return {"results": results, "dropped": dropped, **logged}

    def _scope(self, user_id: str) -> Any:
        return {"bank": self.bank, "subject": user_id, "purpose": self.purpose}


def _listed(messages: str | Message | Sequence[Message]) -> list[Message]:
    """System messages are the application's own words, and are left out."""
    if isinstance(messages, str):
        messages = {"role": "user", "content": messages}
    listed = [messages] if isinstance(messages, Mapping) else messages
    said = [each for each in listed if each["role"] != "system" and each.get("content")]
    if not all(isinstance(each["content"], str) for each in said):
        raise TypeError("Only text can be gated, so each message's content must be a string.")
    return [{name: each[name] for name in ("role", "content")} for each in said]


def _user_in(filters: Mapping[str, Any]) -> str:
    if not isinstance(user_id := filters.get("user_id"), str):
        raise ValueError("filters must name one user_id.")
    return user_id.strip()


def _take_turn(options: dict[str, Any]) -> Any:
    return {name: options.pop(name, None) for name in Turn.__annotations__}


def _link_of(memory: Json) -> str | None:
    return (memory.get("metadata") or {}).get(LINK)


def _cited(admitted: Written) -> str:
    return f"{admitted['id']}@{admitted['revision']}"
