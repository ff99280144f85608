"""Builds requests, and hands them straight to a transport. The API has no cookies and no
redirects, and httpx's client would spend a third of a call on those and on parsing URLs anew."""

import json
import os
from base64 import b64encode
from functools import lru_cache
from urllib.request import getproxies

import httpx

from memwarden.base import Json


class Requests:
    def __init__(self, url: str, token: str | None, timeout: float | None) -> None:
        base = httpx.URL(url)
        prefix = base.raw_path.rstrip(b"/")
        self._url = lru_cache(64)(lambda route: base.copy_with(raw_path=prefix + route.encode()))
        self._extensions = {"timeout": httpx.Timeout(timeout).as_dict()}
        self._headers = {
            "Host": base.netloc.decode(),
            "User-Agent": f"python-httpx/{httpx.__version__}",
            "Accept-Encoding": "gzip",
            "Content-Type": "application/json",
            **_credentials(base, token),
        }

    def build(
        self,
        method: str,
        route: str,
        body: Json | None = None,
        query: Json | None = None,
        headers: Json | None = None,
    ) -> httpx.Request:
        # ASCII escapes carry even a lone surrogate to the server, which names the field at fault.
        content = b"" if body is None else json.dumps(body).encode()
        length = {} if method == "GET" else {"Content-Length": str(len(content))}
        request = httpx.Request(
            method,
            self._url(route),
            params=query or None,
            headers=self._headers | length | (headers or {}),
            stream=httpx.ByteStream(content),
            extensions=self._extensions,
        )
        request.read()
        return request


def _credentials(url: httpx.URL, token: str | None) -> dict[str, str]:
    if url.userinfo:
        login = b64encode(f"{url.username}:{url.password}".encode()).decode()
        return {"Authorization": f"Basic {login}"}
    token = (token or os.environ.get("MEMWARDEN_TOKEN", "")).strip()
    return {"Authorization": f"Bearer {token}"} if token else {}


def default_transport() -> httpx.BaseTransport:
    return _Proxied() if getproxies() else httpx.HTTPTransport()


def default_async_transport() -> httpx.AsyncBaseTransport:
    return _AsyncProxied() if getproxies() else httpx.AsyncHTTPTransport()


class _Proxied(httpx.BaseTransport):
    """Only httpx's client knows which of the environment's proxies a URL takes."""

    def __init__(self) -> None:
        self._client = httpx.Client()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        return self._client.send(request, stream=True)

    def close(self) -> None:
        self._client.close()


class _AsyncProxied(httpx.AsyncBaseTransport):
    def __init__(self) -> None:
        self._client = httpx.AsyncClient()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        return await self._client.send(request, stream=True)

    async def aclose(self) -> None:
        await self._client.aclose()
