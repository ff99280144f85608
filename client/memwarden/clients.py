"""The blocking and the asyncio client. They have the same methods."""

import asyncio
import json
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, Self

import httpx

from memwarden.answers import Erasure, Item, Page
from memwarden.base import Json
from memwarden.errors import ApiError, Unreachable
from memwarden.operations import Operations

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
        self._http = httpx.Client(
            base_url=url, headers=_headers(token), timeout=timeout, transport=transport
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def signing_key(self) -> str:
        """The public key that verifies receipts and checkpoints, as PEM."""
        with _reaching():
            return _accepted(self._http.get("/v1/signing-key")).text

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
        with _reaching():
            content = _encode(body)
            return _answer(
                self._http.request(method, route, content=content, params=query, headers=headers)
            )

    def _download(self, route: str, body: Json, file: IO[bytes]) -> Any:
        with _reaching(), self._http.stream("POST", route, content=_encode(body)) as response:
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
        self._http = httpx.AsyncClient(
            base_url=url, headers=_headers(token), timeout=timeout, transport=transport
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._http.aclose()

    async def signing_key(self) -> str:
        with _reaching():
            return _accepted(await self._http.get("/v1/signing-key")).text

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
        with _reaching():
            content = _encode(body)
            sent = self._http.request(method, route, content=content, params=query, headers=headers)
            return _answer(await sent)

    async def _download(self, route: str, body: Json, file: IO[bytes]) -> Any:
        with _reaching():
            async with self._http.stream("POST", route, content=_encode(body)) as response:
                if not response.is_success:
                    await response.aread()
                blocks = _accepted(response).aiter_bytes()
                return {"size": sum([file.write(block) async for block in blocks])}


def _headers(token: str | None) -> dict[str, str]:
    token = (token or os.environ.get("MEMWARDEN_TOKEN", "")).strip()
    credentials = {"Authorization": f"Bearer {token}"} if token else {}
    return {"Content-Type": "application/json", **credentials}


def _encode(body: Json | None) -> bytes | None:
    # ASCII escapes carry even a lone surrogate to the server, which names the field at fault.
    return None if body is None else json.dumps(body).encode()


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
    # httpx ties a response and its stream in a cycle, so pages would pile up until a collection.
    response.stream = httpx.ByteStream(b"")
    media_type = _accepted(response).headers.get("content-type", "").partition(";")[0]
    if "content-disposition" in response.headers and media_type != "application/json":
        return {"content": response.content, "media_type": media_type}
    return dict(response.json()) if response.content else {}


def _still_running(erasure: Erasure, on_progress: Callable[[Erasure], None] | None) -> bool:
    if on_progress:
        on_progress(erasure)
    return erasure["status"] == "running"
