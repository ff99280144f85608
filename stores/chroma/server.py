"""A collection on a Chroma server, through version 2 of its API."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from stores import json_api
from stores.chroma.records import DOCUMENT, ChromaStore, point_of
from stores.chroma.settings import KEY_HEADER, ChromaSettings
from stores.contract import Check, MissingError, StoreError
from stores.coverage import Coverage
from stores.points import ID, Json, Point, packed
from stores.rows import Where, as_integers

PAGE = 250
MOST_CONDITIONS = 50  # the server nests them, and its SQLite limits the depth


class ChromaServer(ChromaStore):
    leftovers = "the server's queue table, trigram index and HNSW files"

    def __init__(self, settings: ChromaSettings, base: Path) -> None:
        super().__init__(settings.fields, purges=settings.purge)
        self._settings, self._base = settings, base

    @contextmanager
    def _session(self) -> Iterator[None]:
        settings = self._settings
        database = ("api", "v2", "tenants", settings.chroma_tenant, "databases", settings.database)
        with json_api.connect(settings, self._base, KEY_HEADER) as self._api:
            self._version = str(self._api.call("GET", "api", "v2", "version"))
            try:
                about = self._api.call("GET", *database, "collections", settings.collection)
            except json_api.NotFoundError:
                raise MissingError(f"collection {settings.collection} does not exist") from None
            self._place = (*database, "collections", about["id"])
            self._has_lists = self._can_search_lists()
            yield

    def _can_search_lists(self) -> bool:
        """Before Chroma 1.5, metadata has no lists, and such a filter is refused."""
        try:
            self._call("get", ids=["none"], where={"key": {"$contains": "value"}}, include=[])
        except StoreError:
            return False
        return True

    def _coverage(self) -> Coverage:
        return Coverage(json_api.site_of(self._settings), (self._settings.full_name,), self.fields)

    def _call(self, action: str, **body: Any) -> Any:
        return self._api.call("POST", *self._place, action, body=body)

    def _unreadable(self) -> list[str]:
        return [] if self._version.startswith("1.") else ["the server is not a Chroma 1.x"]

    def _candidates(self, where: Where, *, vectors: bool) -> Iterator[Point]:
        include = ["metadatas", "documents", "uris", *(["embeddings"] if vectors else [])]
        ids = sorted(set(where[ID])) if ID in where else None
        chosen = {"ids": ids, "where": self._filter(where)}
        for offset in count(0, PAGE):
            page = self._call("get", **chosen, include=include, limit=PAGE, offset=offset)
            for n, id_ in enumerate(page["ids"]):
                found = [packed(page["embeddings"][n])] if vectors else []
                metadata = page["metadatas"][n] or {}
                yield point_of(id_, page["documents"][n], page["uris"][n], metadata, found)
            if len(page["ids"]) < PAGE:
                return

    def _drop(self, points: Sequence[Point], where: Where) -> None:
        self._call("delete", ids=[each.whole["id"] for each in points], where=self._filter(where))

    def _write(self, point: Point) -> None:
        """An upsert keeps the keys that it does not name, and cannot take a document away."""
        whole, metadata = point.whole, point.whole["metadata"]
        for now in self._points({ID: [whole["id"]]}):
            if any(whole[name] is None and now.whole[name] for name in (DOCUMENT, "uri")):
                self._drop([now], {})
            else:
                metadata = {**dict.fromkeys(now.whole["metadata"]), **metadata}
        columns = {f"{name}s": [whole[name]] for name in ("id", DOCUMENT, "uri", "embedding")}
        self._call("upsert", **columns, metadatas=[metadata or None])

    def _check(self) -> list[Check]:
        # No record is both, so the server's queue gets no entry.
        both = [{self.fields.subject: {"$eq": each}} for each in ("a", "b")]
        self._call("delete", where={"$and": both})
        return [
            Check("delete", "ok", "A delete that matches nothing was accepted."),
            Check("purge", "warning", f"Bytes will remain in {self._purge()[0]}."),
        ]

    def _purge(self) -> list[str]:
        return [f"{self.leftovers} (stop the server and attach its folder)"]

    def _filter(self, where: Where) -> Json | None:
        conditions = [
            _joined("$or", [{key: test} for test in self._tests(texts)])
            for key, texts in where.items()
            if key not in (ID, DOCUMENT, "uri") and not key.startswith("metadata.")
        ]
        return _joined("$and", conditions) if conditions else None

    def _tests(self, texts: Sequence[str]) -> list[Json]:
        """`$in` does not look inside a list, such as the owners `["alice"]`."""
        among: list[Json] = [{"$in": each} for each in (list(texts), as_integers(texts)) if each]
        is_searched = self._has_lists and len(texts) <= MOST_CONDITIONS
        return among + [{"$contains": each} for each in texts if is_searched]


def _joined(operator: str, conditions: list[Json]) -> Json:
    return {operator: conditions} if len(conditions) > 1 else conditions[0]
