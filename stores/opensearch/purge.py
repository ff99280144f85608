"""Gets deleted documents out of the segment files and the translog.

A merge keeps a deleted document for as long as a retention lease covers it, and leases move on
about every 30 seconds. So: wait for the leases, commit, merge, commit, and then look at the
segments. Nothing is remembered between calls.
"""

import time
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from typing import Any

from stores.capabilities.purge import purge_each
from stores.contract import PurgePending, StoreError
from stores.opensearch.cluster import Cluster, Json, TooSlowError
from stores.opensearch.indices import Index

RETRY_SECONDS = 35
POLL_SECONDS = 0.25
_NEVER_HELD_DATA = ("INDEX_CREATED", "REPLICA_ADDED")


def purge(cluster: Cluster, indices: list[Index], wait_seconds: float) -> None:
    deadline = time.monotonic() + wait_seconds
    names = (index.name for index in indices if not _keeps_history(index))
    purge_each(names, lambda name: _Purge(cluster, name, deadline).run())


def history(indices: list[Index]) -> list[str]:
    places = []
    if any(map(_keeps_history, indices)):
        places.append("the history that index.soft_deletes.retention.operations keeps")
    if any(index.settings.get("index.remote_store.enabled") == "true" for index in indices):
        places.append("the index's remote store")
    return places


def absent_replicas(cluster: Cluster, indices: list[Index]) -> list[str]:
    for index in indices:
        for copy in cluster.call(
            "GET", "_cat", "shards", index.name, format="json", h="state,unassigned.reason"
        ):
            if copy["state"] != "STARTED" and copy["unassigned.reason"] not in _NEVER_HELD_DATA:
                return ["a copy of a shard that is offline or being moved"]
    return []


def snapshots(cluster: Cluster, indices: list[Index], target: str) -> list[str]:
    names, places = {index.name for index in indices}, []
    # A snapshot outlives the backing and failure indices that a data stream has dropped since.
    patterns = {target, *(f".[df]s-{each.stream}-[0-9]*" for each in indices if each.stream)}
    try:
        for repository in cluster.call("GET", "_snapshot"):
            listed = cluster.call("GET", "_snapshot", repository, "_all", verbose="false")
            held = {name for each in listed["snapshots"] for name in each["indices"]}
            if held & names or any(fnmatchcase(name, each) for name in held for each in patterns):
                places.append(f"the snapshots in repository {repository}")
    except StoreError as error:
        places.append(f"any snapshots, which could not be listed ({error})")
    return places


def _keeps_history(index: Index) -> bool:
    return int(index.settings.get("index.soft_deletes.retention.operations", 0)) > 0


class _Purge:
    def __init__(self, cluster: Cluster, index: str, deadline: float) -> None:
        self._cluster, self._index, self._deadline = cluster, index, deadline

    def run(self) -> list[str]:
        self._commit()
        if self._segments_with_deletes():
            last = dict(sorted((s, copy["seq_no"]["max_seq_no"]) for s, copy in self._stats()))
            self._wait(
                lambda: all(_is_released(copy, last[shard]) for shard, copy in self._stats()),
                "the server's retention leases still cover the deleted documents",
            )
            self._merge()
        self._wait(self._old_files_are_gone, "an open search or the translog still holds old files")
        return []

    def _merge(self) -> None:
        self._commit()
        before = self._segments_with_deletes()
        # The first is cheaper, but passes over segments with few deletes.
        self._force_merge(only_expunge_deletes="true")
        if self._segments_with_deletes():
            self._force_merge(max_num_segments=1)
            # Deletes in new segments are the application's, made since the leases were read.
            if before & self._segments_with_deletes():
                reason = "the merge left segments with deleted documents"
                raise PurgePending(reason, seconds=RETRY_SECONDS)

    def _force_merge(self, **how: Any) -> None:
        try:
            self._cluster.call("POST", self._index, "_forcemerge", **how)
        except TooSlowError:
            raise PurgePending("the server is still merging", seconds=600) from None
        self._commit()

    def _commit(self) -> None:
        self._cluster.call("POST", self._index, "_refresh")
        self._cluster.call("POST", self._index, "_flush", force="true", wait_if_ongoing="true")
        self._cluster.call("POST", self._index, "_refresh")

    def _old_files_are_gone(self) -> bool:
        if any(
            copy["search"]["open_contexts"]
            or copy["translog"]["operations"] > copy["translog"]["uncommitted_operations"]
            for _, copy in self._stats()
        ):
            self._commit()
            return False
        return True

    def _segments_with_deletes(self) -> set[tuple[str, str, str]]:
        return {
            (shard, copy["routing"]["node"], name)
            for shard, copy in self._copies("_segments")
            for name, segment in copy["segments"].items()
            if segment["deleted_docs"] or not segment["search"]  # the latter is only on disk
        }

    def _stats(self) -> Iterator[tuple[str, Json]]:
        return self._copies("_stats", level="shards")

    def _copies(self, report: str, **query: str) -> Iterator[tuple[str, Json]]:
        answer = self._cluster.call("GET", self._index, report, **query)
        for shard, copies in answer["indices"][self._index]["shards"].items():
            yield from ((shard, copy) for copy in copies)

    def _wait(self, is_ready: Callable[[], bool], reason: str) -> None:
        while not is_ready():
            if time.monotonic() >= self._deadline:
                raise PurgePending(reason, seconds=RETRY_SECONDS)
            time.sleep(POLL_SECONDS)


def _is_released(copy: Json, last: int) -> bool:
    """Each copy of a shard merges by its own view of the leases and of the checkpoint."""
    kept_from = [lease["retaining_seq_no"] for lease in copy["retention_leases"]["leases"]]
    return bool(min([copy["seq_no"]["global_checkpoint"] + 1, *kept_from]) > last)
