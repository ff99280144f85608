"""The blocking and the asyncio client. They have the same methods."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import aclosing, closing, contextmanager
from typing import IO, Any, Self

import httpx

from memwarden.answers import Erasure, Item, Page
from memwarden.base import Json
from memwarden.errors import ApiError, Unreachable
from memwarden.operations import Operations
from memwarden.wire import Requests, default_async_transport, default_transport

DEFAULT_URL = "http://127.0.0.1:8750"
POLL_SECONDS = 0.1


class Client(Operations):
    def __init__(
        self,
        url: str = DEFAULT_URL,
        token: str | None = None,
        *,
        timeout: float | None = 30,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        """Without `token`, the variable MEMWARDEN_TOKEN is used."""
        self._requests = Requests(url, token, timeout)
        self._transport = transport or default_transport()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    def signing_key(self) -> str:
        """The public key that verifies receipts and checkpoints, as PEM."""
        return _accepted(self._fetch(self._requests.build("GET", "/v1/signing-key"))).text

    def erase(
        self,
        tenant: str,
        subject: str | None = None,
        *,
        on_progress: Callable[[Erasure], None] | None = None,
        **options: Any,
    ) -> Erasure:
        """As `start_erasure`, and wait for its end. Check the `status` of what is returned."""
        erasure = self.start_erasure(tenant, subject, **options)
        while _still_running(erasure, on_progress):
            time.sleep(POLL_SECONDS)
            erasure = self.erasure(tenant, erasure["id"])
        return erasure

    def every(
        self, listing: Callable[..., Page[Item]], *args: Any, **options: Any
    ) -> Iterator[Item]:
        """The items of all pages, as in `client.every(client.audit_events, "acme")`."""
        while True:
            page = listing(*args, **options)
            yield from page["items"]
            if page["next"] is None:
                return
            options["after"] = page["next"]

    def _send(
        self,
        method: str,
        route: str,
        body: Json | None = None,
        query: Json | None = None,
        headers: Json | None = None,
    ) -> Any:
        return _answer(self._fetch(self._requests.build(method, route, body, query, headers)))

    def _fetch(self, request: httpx.Request) -> httpx.Response:
        with _reaching(), closing(self._transport.handle_request(request)) as response:
            response.read()
            return response

    def _download(self, route: str, body: Json, file: IO[bytes]) -> Any:
        request = self._requests.build("POST", route, body)
        with _reaching(), closing(self._transport.handle_request(request)) as response:
            if not response.is_success:
                response.read()
            return {"size": sum(map(file.write, _accepted(response).iter_bytes()))}


class AsyncClient(Operations):
    def __init__(
        self,
        url: str = DEFAULT_URL,
        token: str | None = None,
        *,
        timeout: float | None = 30,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        self._requests = Requests(url, token, timeout)
        self._transport = transport or default_async_transport()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._transport.aclose()

    async def signing_key(self) -> str:
        return _accepted(await self._fetch(self._requests.build("GET", "/v1/signing-key"))).text

    async def erase(
        self,
        tenant: str,
        subject: str | None = None,
        *,
        on_progress: Callable[[Erasure], None] | None = None,
        **options: Any,
    ) -> Erasure:
        erasure = await self.start_erasure(tenant, subject, **options)
        while _still_running(erasure, on_progress):
            await asyncio.sleep(POLL_SECONDS)
            erasure = await self.erasure(tenant, erasure["id"])
        return erasure

    async def every(
        self, listing: Callable[..., Awaitable[Page[Item]]], *args: Any, **options: Any
    ) -> AsyncIterator[Item]:
        while True:
            page = await listing(*args, **options)
            for item in page["items"]:
                yield item
            if page["next"] is None:
                return
            options["after"] = page["next"]

    async def _send(
        self,
        method: str,
        route: str,
        body: Json | None = None,
        query: Json | None = None,
        headers: Json | None = None,
    ) -> Any:
        return _answer(await self._fetch(self._requests.build(method, route, body, query, headers)))

    async def _fetch(self, request: httpx.Request) -> httpx.Response:
        with _reaching():
            async with aclosing(await self._transport.handle_async_request(request)) as response:
                await response.aread()
                return response

    async def _download(self, route: str, body: Json, file: IO[bytes]) -> Any:
        request = self._requests.build("POST", route, body)
        with _reaching():
            async with aclosing(await self._transport.handle_async_request(request)) as response:
                if not response.is_success:
                    await response.aread()
                blocks = _accepted(response).aiter_bytes()
                return {"size": sum([file.write(block) async for block in blocks])}


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except httpx.TransportError as error:
        raise Unreachable(f"The server did not answer ({type(error).__name__}).") from error


def _accepted(response: httpx.Response) -> httpx.Response:
    if response.is_success:
        return response
    is_problem = response.headers.get("content-type") == "application/problem+json"
    raise ApiError(response.status_code, response.json() if is_problem else {})


def _answer(response: httpx.Response) -> Json:
    # Behind a proxy, httpx ties a response and its stream in a cycle, so pages would pile up.
    response.stream = httpx.ByteStream(b"")
    media_type = _accepted(response).headers.get("content-type", "").partition(";")[0]
    if "content-disposition" in response.headers and media_type != "application/json":
        return {"content": response.content, "media_type": media_type}
    return dict(response.json()) if response.content else {}


def _still_running(erasure: Erasure, on_progress: Callable[[Erasure], None] | None) -> bool:
    if on_progress:
        on_progress(erasure)
    return erasure["status"] == "running"
