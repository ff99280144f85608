"""What every group of operations builds on. Answers are the API's JSON, as dicts."""

from abc import ABC, abstractmethod
from typing import IO, Any, Generic, TypeVar
from urllib.parse import quote

Json = dict[str, Any]
Reply = TypeVar("Reply")


def segment(name: str) -> str:
    # Dots are escaped too, so that no client or proxy takes a name for "." or "..".
    return quote(name, safe="").replace(".", "%2E")


def path(tenant: str, *parts: str) -> str:
    return "/v1/tenants/" + "/".join(map(segment, (tenant, *parts)))


def given(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


class Base(ABC, Generic[Reply]):
    @abstractmethod
    def _send(
        self,
        method: str,
        route: str,
        body: Json | None = None,
        query: Json | None = None,
        headers: Json | None = None,
    ) -> Reply: ...

    @abstractmethod
    def _download(self, route: str, body: Json, file: IO[bytes]) -> Reply: ...

    def _list(self, route: str, after: str | None, limit: int | None, **query: Any) -> Reply:
        return self._send("GET", route, query=given(after=after, limit=limit, **query))
