"""Turns a name, alias, data stream or pattern into the concrete indices behind it.

Everything else addresses those, so that no alias's filter or routing can hide a document.
"""

from dataclasses import dataclass

from stores.contract import StoreError
from stores.opensearch.cluster import Cluster, Json


@dataclass(frozen=True)
class Index:
    name: str
    mapping: Json
    settings: Json  # by dotted name
    narrowed: bool  # reached only through aliases that show a part of it
    stream: str | None = None  # the data stream that it belongs to
    has_failures: bool = False  # it holds what that stream rejected, each in a wrapper

    @property
    def search_options(self) -> Json:
        options = {}
        if "index.search.default_pipeline" in self.settings:  # it could drop or alter hits
            options["search_pipeline"] = "_none"
        if self.settings.get("index.replication.type") == "SEGMENT":  # replicas lag behind
            options["preference"] = "_primary"
        return options

    def page_size(self, wanted: int) -> int:
        return min(wanted, int(self.settings.get("index.max_result_window", wanted)))


def resolve(cluster: Cluster, target: str) -> list[Index]:
    found = cluster.call("GET", "_resolve", "index", target, expand_wildcards="all")

    def meant(kind: str) -> list[Json]:
        # A leading wildcard would otherwise take in the server's own indices.
        return [each for each in found[kind] if target[0] == "." or each["name"][0] != "."]

    whole = {each["name"] for each in meant("indices")}
    whole.update(name for each in meant("data_streams") for name in each["backing_indices"])
    aliases = {each["name"] for each in meant("aliases")}
    names = whole.union(*(each["indices"] for each in meant("aliases")))
    if not names:
        raise StoreError(f"no index matches {target}")
    indices: dict[str, Index] = {}
    for name in sorted(names):
        # An alias may lead to a data stream, which answers for its backing indices.
        for concrete, about in cluster.call("GET", name, flat_settings="true").items():
            ways = [way for alias, way in about["aliases"].items() if alias in aliases]
            is_whole = name in whole or any(not {"filter", "search_routing"} & {*w} for w in ways)
            indices[concrete] = Index(
                concrete,
                about["mappings"],
                about["settings"],
                not is_whole,
                about.get("data_stream"),
            )
    for stream in sorted({index.stream for index in indices.values() if index.stream}):
        names = _failure_indices(cluster, stream)
        if names.isdisjoint(indices):  # else they are the target, and the mapping is theirs
            indices |= {name: _failure_index(cluster, name, stream) for name in sorted(names)}
    if any(each.settings.get("index.verified_before_close") == "true" for each in indices.values()):
        raise StoreError(f"an index that matches {target} is closed")
    return list(indices.values())


def _failure_indices(cluster: Cluster, stream: str) -> set[str]:
    """Elasticsearch's failure store. A stream's name does not resolve to it, and it keeps what it
    holds when it is turned off."""
    [about] = cluster.call("GET", "_data_stream", stream)["data_streams"]
    return {each["index_name"] for each in about.get("failure_store", {}).get("indices", ())}


def _failure_index(cluster: Cluster, name: str, stream: str) -> Index:
    try:
        settings = cluster.call("GET", name, flat_settings="true")[name]["settings"]
        cluster.call("POST", name, "_search", body={"size": 0})
    except StoreError as error:
        raise StoreError(
            f"a data stream's failure store, which needs read_failure_store, was not read: {error}"
        ) from None
    # Its own mapping is the wrapper's. No field of a rejected document is indexed.
    return Index(name, {}, settings, narrowed=False, stream=stream, has_failures=True)
