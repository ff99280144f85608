"""One dataset holds everyone, and an item's metadata says whose it is."""

import json
from collections.abc import Collection, Iterator
from typing import Any
from uuid import UUID

from stores.cognee import history, vectors
from stores.cognee.folders import Folders, Json
from stores.cognee.whole import delete_datasets, item_record
from stores.contract import ANYONES, Person, Reading, Record, StoreError
from stores.json_api import Api
from stores.rows import as_text

_GRAPH = "graph:"  # and the time up to which it may hold the subject


class SharedDataset:
    def __init__(self, folders: Folders, name: str, key: str, api: Api, *, clears: bool) -> None:
        self._folders, self._name, self._key = folders, name, key
        self._api, self._clears = api, clears

    def datasets(self, subjects: Collection[str] | None = None) -> list[Json]:
        named = [row for row in self._folders.rows("datasets") if row["name"] == self._name]
        if len(named) > 1:
            raise StoreError("several accounts have a dataset of that name")
        return named

    def read(self, person: Person, saved_ids: Collection[str]) -> Reading:
        if not (self.datasets() or saved_ids):
            raise StoreError("the dataset does not exist")
        own = self._items(person.subjects)
        searches, graph = self._blends(bool(own), saved_ids)
        places = {"the dataset's searches and sessions": len(searches), "its graph": len(graph)}
        return Reading(
            [item_record(self._folders, each, self._owner(each)) for each in own],
            [],
            [] if own else self._blindness(saved_ids),
            orphans={place: count for place, count in places.items() if count},
            more_ids=[*searches, *graph],
        )

    def of_forgotten_items(self) -> list[str]:
        """The ids of what was made while an item was there that has gone since. Nothing says whose
        that was."""
        runs = self._folders.rows("pipeline_runs", dataset_id=self._ids())
        last = max((e["created_at"] for e in runs if e["operation_name"] == "delete"), default="")
        searches = history.of_datasets(self._folders, self._ids())
        older = [history.id_of(each) for each in searches if each[1]["created_at"] < last]
        return older + [_GRAPH + last] * any(each < last for each in self._built())

    def delete(self, person: Person | None, saved_ids: Collection[str]) -> None:
        """Never by Cognee's `everything`, which empties other accounts' sessions."""
        if person is None:
            delete_datasets(self._folders, self._ids(), self._api)
            return
        own = self._items(person.subjects)
        searches, graph = self._blends(bool(own), saved_ids)
        for dataset in self._ids():
            for item in own:
                self._post("forget", datasetId=str(UUID(dataset)), dataId=str(UUID(item["id"])))
            if (searches or graph) and self._clears and not person.is_held(ANYONES):
                if graph:
                    self._post("forget", datasetId=str(UUID(dataset)), memoryOnly=True)
                    self._post("cognify", datasetIds=[str(UUID(dataset))])
                vectors.forget_turns(self._folders.files_of(dataset), lambda _: True)
                history.delete_of_datasets(self._folders, [dataset])

    def records(self) -> Iterator[Record]:
        return (item_record(self._folders, each, self._owner(each)) for each in self._items())

    def _post(self, route: str, **body: object) -> None:
        self._api.call("POST", "api", "v1", route, body=body)

    def _ids(self) -> list[str]:
        return [row["id"] for row in self.datasets()]

    def _items(self, subjects: Collection[str] | None = None) -> list[Json]:
        items = self._folders.rows("data", dataset_id=self._ids())
        return [each for each in items if subjects is None or self._owner(each) in subjects]

    def _owner(self, item: Json) -> str | None:
        return as_text(marked_owner(item, self._key))

    def _blends(self, is_present: bool, saved_ids: Collection[str]) -> tuple[list[str], list[str]]:
        """The searches and the state of the graph that may hold the subject's words: all while the
        subject is in the dataset, or any is left from then."""
        searches = list(map(history.id_of, history.of_datasets(self._folders, self._ids())))
        built = self._built()
        times = {each.removeprefix(_GRAPH) for each in saved_ids if each.startswith(_GRAPH)}
        if is_present:
            return searches, [_GRAPH + each for each in {*times, max(built, default="")} if each]
        # A rebuild that was cut short has left the others' items out of the graph.
        built += [i["created_at"] for i in self._items() if not _is_in_the_graph(i)]
        stale = [_GRAPH + time for time in times if any(each <= time for each in built)]
        return searches if stale or set(searches) & set(saved_ids) else [], stale

    def _built(self) -> list[str]:
        """When each edge of the graph was."""
        evidence = self._folders.rows("provenance_edge_evidence", dataset_id=self._ids())
        return [row["created_at"] for row in evidence]

    def _blindness(self, saved_ids: Collection[str]) -> list[str]:
        if any(each.startswith("data:") for each in saved_ids):
            return []
        owners = set(map(self._owner, self._items()))
        return [f"no item has {self._key} in its metadata"] * (owners == {None})


def marked_owner(item: Json, key: str) -> Any:
    return (json.loads(item["external_metadata"] or "null") or {}).get(key)


def _is_in_the_graph(item: Json) -> bool:
    return "COMPLETED" in str(json.loads(item["pipeline_status"] or "{}").get("cognify_pipeline"))
