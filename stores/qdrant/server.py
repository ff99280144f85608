"""A collection on a Qdrant server, through its REST API."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import UUID

from stores import json_api, looking
from stores.contract import Check, MissingError, StoreError
from stores.coverage import Coverage
from stores.points import ID, Json, Point, PointStore, row_of
from stores.qdrant.settings import QdrantSettings
from stores.qdrant.vectors import dense, names
from stores.rows import Where, as_integers

PAGE = 256
WAIT_SECONDS = 60


class QdrantServer(PointStore):
    leftovers = "the server's segments, write-ahead log and snapshots"

    def __init__(self, settings: QdrantSettings, base: Path) -> None:
        super().__init__(settings.fields, purges=settings.purge)
        self._settings, self._base = settings, base

    @contextmanager
    def _session(self) -> Iterator[None]:
        with json_api.connect(self._settings, self._base, "api-key") as self._api:
            self._version = str(self._api.call("GET").get("version"))
            try:
                self._about = self._call("GET")
            except json_api.NotFoundError:
                name = self._settings.collection
                raise MissingError(f"collection {name} does not exist") from None
            if not looking.is_on():
                self._await_unread_points()
            yield

    def _await_unread_points(self) -> None:
        """Reads miss queued writes and deferred points. A change that waits ends after them all.

        A delete by owner would reach them unseen, and so take held or shared points too.
        """
        queue = self._about.get("update_queue") or {}
        # The counts are of one replica, and another may be further behind.
        defers = self._about["config"]["optimizer_config"].get("prevent_unoptimized")
        if defers or queue.get("deferred_points") or queue.get("length"):
            try:
                self._delete_nothing(timeout=WAIT_SECONDS)
            except StoreError as error:
                raise StoreError(f"queued or deferred points cannot be read yet: {error}") from None

    def _delete_nothing(self, **query: int) -> None:
        nothing = {"must": [{"has_id": [0]}], "must_not": [{"has_id": [0]}]}
        self._change("POST", "points", "delete", body={"filter": nothing}, **query)

    def _call(self, method: str, *path: str, **options: Any) -> Any:
        place = ("collections", self._settings.collection, *path)
        return self._api.call(method, *place, **options)["result"]

    def _coverage(self) -> Coverage:
        settings = self._settings
        return Coverage(json_api.site_of(settings), (settings.collection,), self.fields)

    def _unreadable(self) -> list[str]:
        reasons = [] if self._version.startswith("1.") else ["the server is not a Qdrant 1.x"]
        if self._about["status"] == "red":
            reasons.append("the server reports that the collection has failed")
        return reasons

    def _candidates(self, where: Where, *, vectors: bool) -> Iterator[Point]:
        conditions = [_condition(field, texts) for field, texts in where.items()]
        if {"has_id": []} in conditions:
            return
        body = {"filter": {"must": conditions}, "limit": PAGE, "with_payload": True}
        body |= {"with_vector": vectors}
        while True:
            # One replica alone may have missed a write.
            page = self._call("POST", "points", "scroll", body=body, consistency="majority")
            yield from map(self._restored, page["points"])
            if page["next_page_offset"] is None:
                return
            body["offset"] = page["next_page_offset"]

    def _drop(self, points: Sequence[Point], where: Where) -> None:
        conditions = [_condition(field, texts) for field, texts in where.items()]
        among = {"has_id": [point.whole["id"] for point in points]}
        self._change("POST", "points", "delete", body={"filter": {"must": [among, *conditions]}})

    def _write(self, point: Point) -> None:
        whole = dict(point.whole)
        shard = {"shard_key": whole.pop("shard_key")} if "shard_key" in whole else {}
        self._change("PUT", "points", body={"points": [whole], **shard})

    def _change(self, method: str, *path: str, body: Json, **query: int) -> None:
        reply = self._call(method, *path, body=body, wait="true", ordering="strong", **query)
        if reply["status"] != "completed":
            raise StoreError("the server did not finish a change in time")

    def _restored(self, whole: Json) -> Point:
        parts = ("id", "payload", "vector", "shard_key")
        kept = {name: whole[name] for name in parts if whole.get(name) is not None}
        vector = kept.get("vector")
        row = row_of(kept["id"], kept.get("payload", {}), dense(vector))
        return Point(row, kept, names(vector))

    def _check(self) -> list[Check]:
        self._delete_nothing()
        checks = [
            Check("delete", "ok", "A delete that matches nothing was accepted."),
            Check("purge", "warning", f"Bytes will remain in {self.leftovers}."),
        ]
        if count := len(self._call("GET", "snapshots")):
            detail = f"The collection has snapshots ({count:,}), which keep deleted points."
            checks.append(Check("versions", "warning", detail))
        return checks

    def _purge(self) -> list[str]:
        return [f"{self.leftovers}, which its API cannot show"]


def _condition(field: str, texts: Sequence[str]) -> Json:
    numbers = as_integers(texts)
    if field == ID:
        return {"has_id": [*_uuids(texts), *(number for number in numbers if number >= 0)]}
    parts = (ID if field == f"metadata.{ID}" else field).split(".")
    key = ".".join(part if re.fullmatch(r"[\w-]+", part) else f'"{part}"' for part in parts)
    kinds = (each for each in (list(texts), numbers) if each)
    return {"should": [{"key": key, "match": {"any": each}} for each in kinds]}


def _uuids(texts: Sequence[str]) -> Iterator[str]:
    for text in texts:
        with suppress(ValueError):
            yield str(UUID(text))
