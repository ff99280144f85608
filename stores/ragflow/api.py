"""RAGFlow 0.27's lists. It reports most failures with status 200 and a code."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from stores import json_api
from stores.contract import StoreError
from stores.json_api import NotFoundError

Json = dict[str, Any]
VERSION = "v0.27."
PAGE = 100  # a larger page, or a longer list of ids, is an error
_NOT_FOUND = 404
_OLDEST_FIRST = {"orderby": "create_time", "desc": "false"}  # so that new ones shift no page


class Api:
    def __init__(self, api: json_api.Api) -> None:
        self._api = api
        if not str(self.call("GET", "system", "version")).startswith(VERSION):
            raise StoreError("the server is of a version of RAGFlow that is not known")

    def call(self, method: str, *path: str, **options: Any) -> Any:
        answer = self._api.call(method, "api", "v1", *path, **options)
        if code := answer["code"]:
            kind = NotFoundError if code == _NOT_FOUND else StoreError
            raise kind(f"the server failed a request (code {int(code)})")
        return answer.get("data")

    def every(self, *path: str, under: str = "") -> Iterator[Json]:
        """`under` leads to the list in an answer, as in `messages.message_list`."""
        for page in count(1):
            items = self.call("GET", *path, page=page, page_size=PAGE, **_OLDEST_FIRST)
            for key in filter(None, under.split(".")):
                items = items[key]
            yield from items
            if len(items) < PAGE:
                return

    def delete(self, path: tuple[str, ...], ids: list[str]) -> None:
        """An empty list is never sent, as some versions take it for all."""
        for start in range(0, len(ids), PAGE):
            self.call("DELETE", *path, body={"ids": ids[start : start + PAGE]})

    def sessions(self) -> Iterator[tuple[tuple[str, ...], Json]]:
        """Of every chat and agent, each with the path of its list."""
        for kind, under in (("chats", "chats"), ("agents", "canvas")):
            for owner in list(self.every(kind, under=under)):
                path = (kind, owner["id"], "sessions")
                yield from ((path, each) for each in self.every(*path))

    def messages(self, memory_id: str) -> Iterator[Json]:
        """Forgotten ones too. What was extracted from a message is its user's."""
        for raw in self.every("memories", memory_id, under="messages.message_list"):
            extracted = raw.pop("extract", None) or ()
            yield raw
            yield from ({**each, "user_id": raw["user_id"]} for each in extracted)

    def content_of(self, message: str) -> str:
        return str(self.call("GET", "messages", message, "content")["content"])
