"""One issuer's public keys, from the place that the config names and from nowhere else.

A fetch runs on the issuer's own thread, and requests wait for it without holding one, so an
issuer that hangs delays only its own callers."""

import asyncio
import json
import math
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import structlog
from joserfc.errors import JoseError
from joserfc.jwk import Key, RSAKey, import_key
from pydantic import HttpUrl

from control.base.errors import Problem
from control.core.settings.identity import IssuerSettings

REFETCH_SECONDS = 10
FETCH_SECONDS = 5.0
MAX_BYTES = 1024 * 1024
MIN_RSA_BITS = 2048


class KeyCache:
    def __init__(self, settings: IssuerSettings, base: Path, clock: Callable[[], float]) -> None:
        self._settings, self._base, self._clock = settings, base, clock
        self._fetched: tuple[float, list[Key]] = (-math.inf, [])
        self._failing = False
        self._lock = threading.Lock()
        self._thread = ThreadPoolExecutor(1, "jwks")
        self._attempt: Future[None] | None = None
        self._attempted_at = -math.inf

    async def candidates(self, kid: object) -> list[Key]:
        """The keys with this id, or all of them for a token that names none."""
        if keys := self._cached(kid):
            # Fetched early, so that a short outage at the end of their life refuses nobody.
            if self._clock() - self._fetched[0] >= self._settings.key_cache_seconds / 2:
                self._refetch()
            return keys
        await asyncio.shield(asyncio.wrap_future(self._refetch()))
        keys = self._cached(kid)
        if not keys and self._failing:
            detail = "The keys of the token's issuer cannot be fetched."
            raise Problem(503, "issuer_unavailable", detail, retry_after=REFETCH_SECONDS)
        return keys

    def _cached(self, kid: object) -> list[Key]:
        at, keys = self._fetched
        if self._clock() - at >= self._settings.key_cache_seconds:
            return []
        return [key for key in keys if kid is None or key.kid == kid]

    def _refetch(self) -> Future[None]:
        """Start a fetch, unless the last is too recent: anyone can send an unknown key id."""
        with self._lock:
            now = self._clock()
            is_due = now - self._attempted_at >= REFETCH_SECONDS
            if self._attempt is None or (is_due and self._attempt.done()):
                self._attempt, self._attempted_at = self._thread.submit(self._fetch, now), now
            return self._attempt

    def _fetch(self, now: float) -> None:
        try:
            self._fetched, self._failing = (now, _usable_keys(self._read())), False
        except Exception as error:
            self._failing = True
            structlog.get_logger().error(
                "issuer's keys not fetched", issuer=self._settings.issuer, error=repr(error)[:300]
            )

    def _read(self) -> bytes:
        if url := self._settings.jwks_url:
            return asyncio.run(_download(url))
        return (self._base / str(self._settings.jwks_file)).read_bytes()


async def _download(url: HttpUrl) -> bytes:
    # httpx's own timeouts start again with every byte. Plain HTTP must not leave through a proxy.
    async with (
        asyncio.timeout(FETCH_SECONDS),
        httpx.AsyncClient(trust_env=url.scheme == "https") as client,
        client.stream("GET", str(url)) as response,
    ):
        if response.status_code != 200:  # a redirect too, as it leads where the config does not
            raise ValueError(f"the answer has status {response.status_code}")
        body = bytearray()
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > MAX_BYTES:
                raise ValueError("the key set is larger than 1 MiB")
        return bytes(body)


def _usable_keys(document: bytes) -> list[Key]:
    """A key that cannot be used does not spoil the others, and an empty set withdraws them all."""
    keys = []
    for entry in json.loads(document)["keys"]:
        with suppress(JoseError, ValueError, TypeError, KeyError):
            key = import_key(dict(entry))
            if not isinstance(key, RSAKey) or key.public_key.key_size >= MIN_RSA_BITS:
                keys.append(key)
    return keys
