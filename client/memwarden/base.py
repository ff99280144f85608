"""What every group of operations builds on. Answers are the API's JSON, as dicts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import IO, Any, Concatenate, ParamSpec, Protocol, TypedDict, TypeVar, cast, overload
from urllib.parse import quote

Json = dict[str, Any]
Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer", covariant=True)


class Reply(Protocol[Answer]):
    """What `_send` gives: the answer itself in `Client`, a coroutine for it in `AsyncClient`."""


class Operation(Protocol[Arguments, Answer]):
    """A method as type checkers see it. The client that it is called on decides what it returns."""

    @overload
    def __get__(self, client: None, owner: type) -> Callable[..., Any]: ...
    @overload
    def __get__(
        self, client: AbstractAsyncContextManager[Any], owner: type
    ) -> Callable[Arguments, Coroutine[Any, Any, Answer]]: ...
    @overload
    def __get__(
        self, client: AbstractContextManager[Any], owner: type
    ) -> Callable[Arguments, Answer]: ...


def operation(
    method: Callable[Concatenate[Any, Arguments], Reply[Answer]],
) -> Operation[Arguments, Answer]:
    """Lets one method have the right type in both clients. It does nothing at run time."""
    return cast("Operation[Arguments, Answer]", method)


def segment(name: str) -> str:
    # Dots are escaped too, so that no client or proxy takes a name for "." or "..".
    return quote(name, safe="").replace(".", "%2E")


def path(tenant: str, *parts: str) -> str:
    return "/v1/tenants/" + "/".join(map(segment, (tenant, *parts)))


def given(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


class Paging(TypedDict, total=False):
    after: str | None  # the `next` of the page before
    limit: int | None


def paging(*, after: str | None = None, limit: int | None = None) -> Json:
    """Raises for any other keyword, which a server would ignore in a query."""
    return given(after=after, limit=limit)


class Base(ABC):
    @abstractmethod
    def _send(
        self,
        method: str,
        route: str,
        body: Json | None = None,
        query: Json | None = None,
        headers: Json | None = None,
    ) -> Reply[Any]: ...

    @abstractmethod
    def _download(self, route: str, body: Json, file: IO[bytes]) -> Reply[Any]: ...

    def _list(self, route: str, page: Paging, **query: Any) -> Reply[Any]:
        return self._send("GET", route, query=paging(**page) | given(**query))
