"""Calls the server. Its error messages may quote a query, so only their types are passed on."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import httpx

from stores.contract import StoreError
from stores.json_api import unreached

KEEP_CURSOR = "10m"

Json = dict[str, Any]


class TooSlowError(StoreError):
    pass


class Cluster:
    def __init__(self, http: httpx.Client) -> None:
        self._http = http

    def call(self, method: str, *path: str, body: Json | str | None = None, **query: Any) -> Any:
        """A body that is a string is sent as lines of JSON."""
        lines = {"content": body, "headers": {"Content-Type": "application/x-ndjson"}}
        content: Json = lines if isinstance(body, str) else {"json": body}
        url = "/".join(quote(part, safe="*") for part in path)
        try:
            reply = self._http.request(method, url, params=query, **content)
        except httpx.ReadTimeout:
            raise TooSlowError("the server did not answer in time") from None
        except httpx.TransportError as error:
            raise unreached(error, "the server cannot be reached") from None
        if reply.status_code in (401, 403):
            what = "the login" if reply.status_code == 401 else "this user a request"
            raise StoreError(f"the server refused {what} ({_reason(reply)})")
        if not reply.is_success:
            raise StoreError(f"the server failed a request ({_reason(reply)})")
        try:
            return _whole(reply.json())
        except ValueError:
            raise StoreError("the server's answer is not JSON") from None

    def search(self, index: str, body: Json, **query: Any) -> Iterator[Json]:
        """Every hit, from one view of the index. Raises if fewer come than the server counted."""
        query |= {"scroll": KEEP_CURSOR, "allow_partial_search_results": "false"}
        body = {**body, "sort": ["_doc"], "track_total_hits": True, "seq_no_primary_term": True}
        page = self.call("POST", index, "_search", body=body, **query)
        try:
            waiting = page["hits"]["total"]["value"]
            while waiting:
                if not (hits := page["hits"]["hits"]):
                    raise StoreError("the server ended a search early")
                yield from hits
                if waiting := max(waiting - len(hits), 0):
                    more = {"scroll": KEEP_CURSOR, "scroll_id": page["_scroll_id"]}
                    page = self.call("POST", "_search", "scroll", body=more)
        finally:
            # An open cursor keeps old segment files on disk.
            if "_scroll_id" in page and not self._http.is_closed:
                with suppress(StoreError):
                    cursor = {"scroll_id": [page["_scroll_id"]]}
                    self.call("DELETE", "_search", "scroll", body=cursor)


def error_type(error: Any) -> str:
    kind = str(error.get("type")) if isinstance(error, dict) else ""
    return kind if re.fullmatch("[a-z_]+_exception", kind) else "no cause given"


def _reason(reply: httpx.Response) -> str:
    with suppress(ValueError, KeyError, TypeError):
        return f"HTTP {reply.status_code}, {error_type(reply.json()['error'])}"
    return f"HTTP {reply.status_code}"


def _whole(answer: Any) -> Any:
    """HTTP 200 can still mean a partial result."""
    if isinstance(answer, dict):
        shards = answer.get("_shards", {})
        missed = "hits" in answer and shards["successful"] < shards["total"]
        if shards.get("failed") or missed:
            raise StoreError("some of the index's shards did not answer")
        if answer.get("timed_out") is True or answer.get("terminated_early") is True:
            raise StoreError("the server cut a search short")
    return answer
