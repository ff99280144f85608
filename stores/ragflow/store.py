"""What one key reaches in RAGFlow: documents, sessions and memories."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from stores import json_api
from stores.contract import ANYONES, Check, Person, Reading, Record, Store, StoreError
from stores.json_api import NotFoundError, record_of
from stores.naming import Naming
from stores.ragflow.api import Api, Json
from stores.ragflow.settings import RagflowSettings
from stores.rows import as_text

_CITED = "With delete_citing_sessions = true, an erasure deletes those, unless there is a hold."
_SOFT = "The API only marks a shared memory's messages as forgotten: attach its index as well."
_VOUCHED = "That no session is hidden from the API rests on no_hidden_sessions in the config."


@dataclass(frozen=True)
class Thing:
    kind: str  # document, dataset, session, message or memory
    path: tuple[str, ...]  # of its list
    id: str
    subject: str | None
    item: Json

    @property
    def record_id(self) -> str:
        return f"{self.kind}:{self.id}"


class RagflowStore(Store):
    leftovers = (
        "the search engine, graph and RAPTOR summaries, Redis, MySQL's binary log, and object"
        " storage if a file came from the file manager or its dataset was deleted whole"
    )
    purges = True  # there is nothing more to allow

    def __init__(self, settings: RagflowSettings, base: Path) -> None:
        self._settings, self._base = settings, base
        self._saved_ids: dict[tuple[str, ...], Collection[str]] = {}

    @contextmanager
    def _session(self) -> Iterator[None]:
        with json_api.connect(self._settings, self._base, "Authorization", "Bearer ") as api:
            self._api = Api(api)
            yield

    def _find(self, person: Person) -> list[Record]:
        return self._verify(person, ()).by_owner

    def _survey(self, person: Person, saved_ids: Collection[str], *, vectors: bool) -> Reading:
        self._saved_ids[person.subjects] = saved_ids
        return self._verify(person, saved_ids)

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        every = list(self._things())
        hers = [each for each in every if each.subject in person.subjects]
        records = list(map(self._record, hers))
        # An extracted message is listed only under its source, which may have gone before it.
        for id_ in set(saved_ids) - {each.id for each in records}:
            with suppress(NotFoundError):
                if (message := id_.removeprefix("message:")) != id_:
                    records.append(Record(id_, text=self._api.content_of(message)))
        citing = _citing(every, hers, saved_ids)
        memories = {each.id for each in hers if each.kind == "memory"}
        is_soft = any(each.kind == "message" and each.path[1] not in memories for each in hers)
        doubts = [*self._hidden_sessions(), *self._unknown_owners(every, person)]
        remarks = [_SOFT] * is_soft + [_CITED] * bool(citing) + [_VOUCHED] * (not doubts)
        saved = set(saved_ids) - {each.id for each in records}
        return Reading(
            records,
            [self._record(each) for each in every if each.record_id in saved],
            doubts + ([] if hers or saved_ids else self._blindness(every, person)),
            orphans={"other people's sessions": len(citing)} if citing else {},
            remark=" ".join(remarks) or None,
        )

    def _delete(self, person: Person) -> None:
        every = list(self._things())
        doomed = [each for each in every if each.subject in person.subjects]
        if self._settings.delete_citing_sessions and not person.is_held(ANYONES):
            doomed += _citing(every, doomed, self._saved_ids.get(person.subjects, ()))
        self._remove(doomed)

    def _delete_tenant(self, tenant: str) -> None:
        self._remove(list(self._things()))

    def _remove(self, doomed: list[Thing]) -> None:
        """A dataset's own delete leaves its documents' files in object storage."""
        lists = defaultdict[tuple[str, ...], list[str]](list)
        sessions = defaultdict[tuple[str, ...], list[str]](list)
        for kind, batches in (("document", lists), ("dataset", lists), ("session", sessions)):
            for each in (each for each in doomed if each.kind == kind):
                batches[each.path].append(each.id)
        for path, ids in lists.items():
            self._api.delete(path, ids)
        memories = {each.id for each in doomed if each.kind == "memory"}
        for each in doomed:
            if each.kind == "memory":
                self._api.call("DELETE", "memories", each.id)
            elif each.kind == "message" and each.path[1] not in memories:
                self._api.call("DELETE", "messages", each.id)
        refusal = None
        for path, ids in sessions.items():
            try:
                self._api.delete(path, ids)
            except StoreError as error:  # a teammate's agent is listed, but only its owner deletes
                refusal = error
        if refusal:
            raise refusal

    def _scan(self, *, vectors: bool) -> Iterator[Record]:
        content = (each for each in self._things() if each.kind not in ("dataset", "memory"))
        return (self._record(each) for each in content if each.subject or each.kind != "document")

    def _scan_common(self) -> Iterator[Record]:
        shared = (each for each in self._things() if each.kind == "document" and not each.subject)
        return (replace(self._record(each), is_common=True) for each in shared)

    def _inventory(self) -> Iterator[Record]:
        return (Record(each.record_id, each.subject) for each in self._things())

    def _check(self) -> list[Check]:
        checks = [Check("delete", "warning", "Whether the key may delete cannot be tried.")]
        if any(each.kind == "memory" and not each.subject for each in self._things()):
            checks.append(Check("shared", "warning", _SOFT))
        return checks

    def _purge(self) -> list[str]:
        return [self.leftovers]

    def _things(self) -> Iterator[Thing]:
        api, settings = self._api, self._settings
        for dataset in list(api.every("datasets")):
            owner, path = (
                _named(settings.dataset, dataset),
                ("datasets", dataset["id"], "documents"),
            )
            yield Thing("dataset", ("datasets",), dataset["id"], owner, dataset)
            for each in api.every(*path, under="docs"):
                marked = as_text((each.get("meta_fields") or {}).get(settings.subject_key))
                yield Thing("document", path, each["id"], owner or marked, each)
        for its_list, user, each in api.sessions():
            owner = user or _named(settings.session, each)
            yield Thing("session", its_list, each["id"], owner, each)
        for memory in list(api.every("memories", under="memory_list")):
            owner, id_ = _named(settings.memory, memory), memory["id"]
            yield Thing("memory", ("memories",), id_, owner, memory)
            for each in api.messages(id_):
                subject = owner or api.user_of(each, memory)
                yield Thing(
                    "message", ("memories", id_), f"{id_}:{each['message_id']}", subject, each
                )

    def _record(self, thing: Thing) -> Record:
        item, text = thing.item, None
        if thing.kind == "document":
            chunks = self._api.every(*thing.path, thing.id, "chunks", under="chunks")
            text = "\n".join(each["content"] for each in chunks)
        elif thing.kind == "message":
            text = self._api.content_of(thing.id)
        elif thing.kind == "session":  # what it cites may be someone else's
            text = "\n".join(str(each.get("content")) for each in item.get("messages") or ())
            item = {name: item.get(name) for name in ("id", "name", "user_id", "create_date")}
        return record_of(thing.record_id, thing.subject, text, item)

    def _hidden_sessions(self) -> list[str]:
        doubts = []
        if not self._settings.no_hidden_sessions:
            doubts.append(
                "RAGFlow keeps the sessions of deleted chats and agents, and its API does not show"
                " them (if its database has none, set no_hidden_sessions = true)"
            )
        if count := self._api.embedded_sessions():
            doubts.append(f"the API cannot show the sessions of embedded chatbots ({count:,})")
        return doubts

    def _unknown_owners(self, every: list[Thing], person: Person) -> list[str]:
        """What may be the subject's, but is not deleted on a guess."""
        key, names = self._settings.subject_key, self._settings.common_datasets
        common = {
            each.id for each in every if each.kind == "dataset" and each.item["name"] in names
        }
        counts = Counter[str]()
        for each in (each for each in every if not each.subject):
            if each.kind == "session" and _was_used(each.item):
                counts["there are sessions with no owner, in their user_id or their name"] += 1
            elif each.kind == "message":
                counts["a shared memory has messages with no owner"] += 1
            elif each.kind == "document" and key:
                metadata = each.item.get("meta_fields") or {}
                owners = metadata.get(key)
                if not metadata and each.path[1] not in common:
                    counts[
                        "documents outside common_datasets show no metadata, as they also do when"
                        " the server's search for it fails"
                    ] += 1
                elif isinstance(owners, list) and {*map(as_text, owners)} & {*person.subjects}:
                    counts["documents have the subject in a list of owners, and are kept"] += 1
        return [f"{doubt} ({count:,})" for doubt, count in counts.items()]

    def _blindness(self, every: list[Thing], person: Person) -> list[str]:
        if every and not any(each.subject for each in every):
            return ["nothing that the key reaches has an owner"]
        doubts = []
        for kind, template in (
            ("dataset", self._settings.dataset),
            ("memory", self._settings.memory),
        ):
            names = [each.item["name"] for each in every if each.kind == kind]
            doubts += Naming(template, kind).blindness(names, person.subjects) if template else []
        return doubts


def _named(template: str | None, item: Json) -> str | None:
    return Naming(template, "name").subject_in(item.get("name") or "") if template else None


def _was_used(session: Json) -> bool:
    """A new one holds only the assistant's greeting."""
    return [each.get("role") for each in session.get("messages") or ()] not in ([], ["assistant"])


def _citing(every: list[Thing], hers: list[Thing], saved_ids: Collection[str]) -> list[Thing]:
    """A session keeps the passages that it was given, with their documents' ids."""
    documents = {each.id for each in hers if each.kind == "document"}
    documents |= {id_.removeprefix("document:") for id_ in saved_ids if id_.startswith("document:")}
    own = {each.id for each in hers}
    others = ((each, json.dumps(each.item)) for each in every if each.kind == "session")
    return [
        each
        for each, whole in (others if documents else ())
        if each.id not in own and any(id_ in whole for id_ in documents)
    ]
