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
    indices = []
    for name in sorted(names):
        # An alias may lead to a data stream, which answers for its backing indices.
        for concrete, about in cluster.call("GET", name, flat_settings="true").items():
            if about["settings"].get("index.verified_before_close") == "true":
                raise StoreError(f"an index that matches {target} is closed")
            ways = [way for alias, way in about["aliases"].items() if alias in aliases]
            is_whole = name in whole or any(not {"filter", "search_routing"} & {*w} for w in ways)
            indices.append(Index(concrete, about["mappings"], about["settings"], not is_whole))
    return list({index.name: index for index in indices}.values())
