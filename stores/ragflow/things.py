"""What one key reaches in RAGFlow, and whose it is."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from stores.naming import Naming
from stores.product_pages import Pointer
from stores.ragflow.api import Api, Json
from stores.ragflow.settings import RagflowSettings
from stores.rows import as_text

# A document's delete leaves these: the file that it was linked from, and what was made of the
# whole dataset, such as a graph or RAPTOR summaries.
FILE, SUMMARIES = Pointer("linked_file"), Pointer("summarised_in")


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

    @property
    def name(self) -> str:
        return self.item.get("name") or ""


class Namings(NamedTuple):
    dataset: Naming
    memory: Naming
    session: Naming

    @classmethod
    def of(cls, settings: RagflowSettings) -> "Namings":
        return cls(*(Naming(getattr(settings, noun) or "", noun) for noun in cls._fields))


def things(api: Api, settings: RagflowSettings) -> Iterator[Thing]:
    """A dataset or a memory comes before what is in it."""
    named = Namings.of(settings)
    for dataset in list(api.every("datasets")):
        owner = named.dataset.subject_in(dataset["name"])
        path = ("datasets", dataset["id"], "documents")
        yield Thing("dataset", ("datasets",), dataset["id"], owner, dataset)
        for each in api.every(*path, under="docs"):
            subject = owner or as_text(marked_owner(each, settings))
            yield Thing("document", path, each["id"], subject, each)
    for its_list, user, each in api.sessions():
        owner = user or named.session.subject_in(each.get("name") or "")
        yield Thing("session", its_list, each["id"], owner, each)
    for memory in list(api.every("memories", under="memory_list")):
        owner, id_ = named.memory.subject_in(memory["name"]), memory["id"]
        yield Thing("memory", ("memories",), id_, owner, memory)
        for each in api.messages(id_):
            subject = owner or api.user_of(each, memory)
            yield Thing("message", ("memories", id_), f"{id_}:{each['message_id']}", subject, each)


def marked_owner(document: Json, settings: RagflowSettings) -> Any:
    return (document.get("meta_fields") or {}).get(settings.subject_key)


def summaries_of(dataset: Thing) -> str | None:
    """What points to them, if a shared dataset has any. A build only adds to the last one."""
    is_built = any(id_ for name, id_ in dataset.item.items() if name.endswith("_task_id"))
    return dataset.id if is_built and not dataset.subject else None


def citing(every: list[Thing], own: list[Thing], saved_ids: Collection[str]) -> list[Thing]:
    """A session keeps the passages that it was given, with their documents' ids."""
    documents = {each.id for each in own if each.kind == "document"}
    documents |= {id_.removeprefix("document:") for id_ in saved_ids if id_.startswith("document:")}
    own_ids = {each.id for each in own}
    others = ((each, json.dumps(each.item)) for each in every if each.kind == "session")
    return [
        each
        for each, whole in (others if documents else ())
        if each.id not in own_ids and any(id_ in whole for id_ in documents)
    ]
