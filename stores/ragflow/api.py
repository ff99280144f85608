"""RAGFlow 0.27's lists. It reports most failures with status 200 and a code."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from stores import json_api
from stores.contract import StoreError
from stores.json_api import NotFoundError
from stores.rows import batches

Json = dict[str, Any]
VERSION = "v0.27."
PAGE = 100  # a larger page, or a longer list of ids, is an error
_EXTRACTS_IN_A_PAGE = 512  # the server leaves out the rest, and does not say so
_TEMPLATE_GROUP = "compilation_template_group"  # listed among the agents, but has no sessions
_OF_A_DATASET = "knowledgebase"  # the file manager shows documents too, and they take these along
_NOT_FOUND = 404
_OLDEST_FIRST = {"orderby": "create_time", "desc": "false"}  # so that new ones shift no page


class Api:
    def __init__(self, api: json_api.Api) -> None:
        self._api = api
        if not str(self.call("GET", "system", "version")).startswith(VERSION):
            raise StoreError("the server is of a version of RAGFlow that is not known")
        self._account = self.call("GET", "users", "me")["id"]

    def call(self, method: str, *path: str, **options: Any) -> Any:
        answer = self._api.call(method, "api", "v1", *path, **options)
        if code := answer["code"]:
            kind = NotFoundError if code == _NOT_FOUND else StoreError
            raise kind(f"the server failed a request (code {int(code)})")
        return answer.get("data")

    def every(self, *path: str, under: str = "", size: int = PAGE, **query: str) -> Iterator[Json]:
        """`under` leads to the list in an answer, as in `messages.message_list`."""
        for page in count(1):
            items = self.call("GET", *path, page=page, page_size=size, **_OLDEST_FIRST, **query)
            for key in filter(None, under.split(".")):
                items = items[key]
            yield from items
            if len(items) < size:
                return

    def delete(self, path: tuple[str, ...], ids: list[str]) -> None:
        """An empty list is never sent, as some versions take it for all."""
        for batch in batches(ids, PAGE):
            self.call("DELETE", *path, body={"ids": batch})

    def assistants(self) -> Iterator[tuple[str, Json]]:
        """Every chat and agent, with the name of its list."""
        for kind, under in (("chats", "chats"), ("agents", "canvas")):
            listed = list(self.every(kind, under=under))
            yield from ((kind, each) for each in listed if each.get("type") != _TEMPLATE_GROUP)

    def sessions(self) -> Iterator[tuple[tuple[str, ...], str | None, Json]]:
        """Each with the path of its list and its user."""
        for kind, parent in self.assistants():
            path = (kind, parent["id"], "sessions")
            yield from ((path, self.user_of(e, parent), e) for e in self.every(*path))

    def files(self, folder: str = "", **where: str) -> Iterator[tuple[str, Json]]:
        """What was put into the file manager, with its path. A folder follows its content."""
        for each in list(self.every("files", under="files", size=PAGE, **where)):
            if each.get("source_type") != _OF_A_DATASET:
                if each["type"] == "folder":
                    yield from self.files(f"{folder}{each['name']}/", parent_id=each["id"])
                yield folder + each["name"], each

    def user_of(self, item: Json, parent: Json) -> str | None:
        """An account is nobody: the server puts it on every chat session, whatever user was sent,
        and on whatever else comes without one."""
        user = item.get("user_id")
        return user if user and user not in (self._account, parent.get("tenant_id")) else None

    def embedded_sessions(self) -> int:
        """No call lists or deletes an embedded chatbot's sessions. The statistics count them."""
        days = self.call("GET", "system", "stats", from_date="2000-01-01", to_date="2999-01-01")
        return sum(int(sessions) for _, sessions in days["pv"])

    def messages(self, memory_id: str) -> Iterator[Json]:
        """Forgotten ones too. What was extracted from a message is its user's."""
        for size in (PAGE, 10, 1):
            raws = list(self.every("memories", memory_id, under="messages.message_list", size=size))
            made = [raw.pop("extract", None) or () for raw in raws]
            if all(sum(map(len, page)) < _EXTRACTS_IN_A_PAGE for page in batches(made, size)):
                break
        else:
            raise StoreError("a message has more extracts than the server lists")
        for raw, extracted in zip(raws, made, strict=True):
            yield raw
            yield from ({**each, "user_id": raw["user_id"]} for each in extracted)

    def content_of(self, message: str) -> str:
        return str(self.call("GET", "messages", message, "content")["content"])

    def text_of(self, documents: tuple[str, ...], id_: str) -> str:
        chunks = self.every(*documents, id_, "chunks", under="chunks")
        return "\n".join(each["content"] for each in chunks)
