"""All that RAGFlow's API lists, for the cross-check."""

import json
import re
from collections.abc import Iterator, Sequence

from stores import json_api
from stores.coverage import Coverage
from stores.naming import Naming
from stores.pages import Entry, Page, Unread, pages_of
from stores.ragflow.api import Api
from stores.ragflow.settings import RagflowSettings
from stores.ragflow.things import (
    FILE,
    SUMMARIES,
    Namings,
    Thing,
    marked_owner,
    summaries_of,
    things,
)

_UNSHOWN = Unread(
    "",
    "files' content, and chunks whose delete failed",
    "the API's lists do not show them",
    blocks=False,
)
_OF_DELETED = Unread(
    "place", "hidden-sessions", "RAGFlow keeps and hides the sessions of deleted chats and agents"
)
_EMBEDDED = Unread(
    "place", "embedded-sessions", "no call lists the sessions that embedded chatbots have had"
)
# One person has many sessions, so a name may go on with a number or a title.
_SEQUEL = re.compile(r"[\s(]|[._-]\d")
_ID = re.compile("[0-9a-f]{32}")


class Pages:
    def __init__(self, api: Api, settings: RagflowSettings, neighbours: Sequence[Coverage]) -> None:
        self._api, self._settings, site = api, settings, json_api.site_of(settings)
        self._named = Namings(*(each.beside(neighbours, site) for each in Namings.of(settings)))
        self._things = list(things(api, settings))
        self._by_id = {each.id: each for each in self._things}

    def __iter__(self) -> Iterator[Page | Unread]:
        api, named = self._api, self._named
        yield from (_UNSHOWN, _OF_DELETED)
        if api.embedded_sessions():
            yield _EMBEDDED
        for naming in (named.dataset, named.memory):
            yield from naming.pages(each.name for each in self._of(naming.noun))
        yield from Naming("", "assistant").pages(
            each.get("name") or each.get("title") or "" for _, each in api.assistants()
        )
        for kind, entries in (
            ("document", self._document),
            ("session", self._session),
            ("message", self._message),
        ):
            found = (entry for each in self._of(kind) for entry in entries(each))
            yield from pages_of("object", kind, found, is_mapped=True)
        files = list(api.files())
        yield from Naming("", "files").pages(path for path, _ in files)
        yield from FILE.pages("object", ((f"files/{path}", each["id"]) for path, each in files))
        built = ((f"summaries/{each.name}", summaries_of(each)) for each in self._of("dataset"))
        yield from SUMMARIES.pages("object", ((place, key) for place, key in built if key))

    def _of(self, kind: str) -> Iterator[Thing]:
        return (each for each in self._things if each.kind == kind)

    def _document(self, document: Thing) -> Iterator[Entry]:
        dataset = self._by_id[document.path[1]]
        if self._named.dataset.is_anothers(dataset.name):
            return
        if dataset.subject:
            yield Entry(document.item, subject=dataset.subject)
        elif owner := document.subject or marked_owner(document.item, self._settings):
            yield Entry(document.item, owner, document.subject)
        else:
            yield Entry(
                {**document.item, "text": self._api.text_of(document.path, document.id)},
                place=f"dataset/{dataset.name}/{document.name}",
                name=document.name,
                is_common=dataset.name in self._settings.common_datasets,
            )

    def _session(self, session: Thing) -> Iterator[Entry]:
        item, subject, naming = session.item, session.subject, self._named.session
        if subject and subject == item.get("user_id"):
            yield Entry(item, subject, subject)
        elif naming.is_anothers(session.name):
            return
        elif subject:
            stem = _SEQUEL.split(subject)[0] or subject
            yield Entry(item, subject if stem == subject else [subject, stem], subject)
        else:
            ids = _ID.findall(json.dumps(item)) if self._settings.delete_citing_sessions else ()
            cited = [(None, self._by_id[each].subject) for each in ids if each in self._by_id]
            yield Entry(item, place=f"session/{session.id}", name=session.name, also=cited)

    def _message(self, message: Thing) -> Iterator[Entry]:
        memory = self._by_id[message.path[1]]
        if self._named.memory.is_anothers(memory.name):
            return
        if message.subject:
            yield Entry(message.item, None if memory.subject else message.subject, message.subject)
        else:
            text = self._api.content_of(message.id)
            yield Entry({**message.item, "text": text}, place=f"memory/{memory.name}")
