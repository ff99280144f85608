"""Calls a model that is served over HTTP."""

from functools import partial
from typing import Any

import httpx

from control.base.outside import Dependency
from control.core.settings.embedding import EndpointSettings


class Endpoint:
    def __init__(self, settings: EndpointSettings, route: str, role: str) -> None:
        self._settings = settings
        self._server = Dependency(role, settings.pause_seconds, tolerance=2)
        url = httpx.URL(str(settings.url))
        self._url = url.copy_with(path=url.path.rstrip("/").removesuffix(route) + route)
        key = settings.api_key
        self._client = httpx.Client(
            headers={"Authorization": f"Bearer {key.get_secret_value()}"} if key else {},
            timeout=settings.timeout_seconds,
        )

    def cut(self, text: str) -> str:
        return text.encode()[: self._settings.max_text_bytes].decode(errors="ignore")

    def post(self, **body: object) -> Any:
        send = partial(self._client.post, self._url, json={"model": self._settings.model, **body})
        response = self._server.call(send, self._settings.timeout_seconds)
        return response.raise_for_status().json()

    def close(self) -> None:
        self._client.close()


def in_order(items: list[dict[str, Any]], field: str) -> list[Any]:
    """One field of each item, by the items' `index`. A gap or a repeat raises KeyError."""
    by_index = {item.get("index", position): item[field] for position, item in enumerate(items)}
    return [by_index[index] for index in range(len(items))]
