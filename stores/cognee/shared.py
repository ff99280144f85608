"""One dataset holds everyone, and an item's metadata says whose it is."""

import json
from collections.abc import Collection, Iterator
from uuid import UUID

from stores.cognee import history, vectors
from stores.cognee.folders import Folders, Json
from stores.cognee.whole import delete_datasets, item_record
from stores.contract import ANYONES, Person, Reading, Record, StoreError
from stores.json_api import Api
from stores.naming import as_words
from stores.rows import as_text

_GRAPH = "graph:"  # and the time up to which it may hold her
_HINT = "With clear_shared = true, an erasure clears those for everyone, unless there is a hold."
_FORGOTTEN = (
    "If her items were forgotten earlier, shared entities and searches may still tell of her."
)


class SharedDataset:
    def __init__(self, folders: Folders, name: str, key: str, api: Api, *, clears: bool) -> None:
        self._folders, self._name, self._key = folders, name, key
        self._api, self._clears = api, clears

    def datasets(self) -> list[Json]:
        named = [row for row in self._folders.rows("datasets") if row["name"] == self._name]
        if len(named) > 1:
            raise StoreError("several accounts have a dataset of that name")
        return named

    def read(self, person: Person, saved_ids: Collection[str]) -> Reading:
        if not (self.datasets() or saved_ids):
            raise StoreError("the dataset does not exist")
        hers = self._items(person.subjects)
        searches, graph = self._blends(bool(hers), saved_ids)
        places = {"the dataset's searches and sessions": len(searches), "its graph": len(graph)}
        is_kept = (searches or graph) and (not self._clears or person.is_held(ANYONES))
        is_unseen = not (hers or saved_ids)
        return Reading(
            [item_record(self._folders, each, self._owner(each)) for each in hers],
            [],
            self._blindness(person) if is_unseen else [],
            orphans={place: count for place, count in places.items() if count},
            remark=_HINT if is_kept else _FORGOTTEN if is_unseen else None,
            more_ids=[*searches, *graph],
        )

    def delete(self, person: Person | None, saved_ids: Collection[str]) -> None:
        """Never by Cognee's `everything`, which empties other accounts' sessions."""
        if person is None:
            delete_datasets(self._folders, self._ids(), self._api)
            return
        hers = self._items(person.subjects)
        searches, graph = self._blends(bool(hers), saved_ids)
        for dataset in self._ids():
            for item in hers:
                self._post("forget", datasetId=str(UUID(dataset)), dataId=str(UUID(item["id"])))
            if (searches or graph) and self._clears and not person.is_held(ANYONES):
                if graph:
                    self._post("forget", datasetId=str(UUID(dataset)), memoryOnly=True)
                    self._post("cognify", datasetIds=[str(UUID(dataset))])
                vectors.forget_sessions(self._folders.files_of(dataset))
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
        return as_text((json.loads(item["external_metadata"] or "null") or {}).get(self._key))

    def _blends(self, is_present: bool, saved_ids: Collection[str]) -> tuple[list[str], list[str]]:
        """The searches and the state of the graph that may hold her words: all while she is in the
        dataset, or any is left from then."""
        searches = list(map(history.id_of, history.of_datasets(self._folders, self._ids())))
        evidence = self._folders.rows("provenance_edge_evidence", dataset_id=self._ids())
        built = [row["created_at"] for row in evidence]
        times = {each.removeprefix(_GRAPH) for each in saved_ids if each.startswith(_GRAPH)}
        if is_present:
            return searches, [_GRAPH + each for each in {*times, max(built, default="")} if each]
        # A rebuild that was cut short has left the others' items out of the graph.
        built += [i["created_at"] for i in self._items() if not _is_in_the_graph(i)]
        stale = [_GRAPH + time for time in times if any(each <= time for each in built)]
        return searches if stale or set(searches) & set(saved_ids) else [], stale

    def _blindness(self, person: Person) -> list[str]:
        unowned = [each for each in self._items() if self._owner(each) is None]
        if unowned and len(unowned) == len(self._items()):
            return [f"no item has {self._key} in its metadata"]
        named = as_words(person.subjects)
        if any(named.search(f"{each['name']} {each['external_metadata']}") for each in unowned):
            return ["an item that has no owner is named after the subject"]
        return []


def _is_in_the_graph(item: Json) -> bool:
    return "COMPLETED" in str(json.loads(item["pipeline_status"] or "{}").get("cognify_pipeline"))
