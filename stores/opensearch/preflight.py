"""Says what an erasure would meet. Nothing is changed."""

from stores.contract import Check
from stores.opensearch import matching, purge
from stores.opensearch.cluster import Cluster
from stores.opensearch.indices import Index
from stores.opensearch.settings import OpenSearchSettings

_BLOCKS = [f"index.blocks.{name}" for name in ("write", "read_only", "read_only_allow_delete")]


def checks(cluster: Cluster, indices: list[Index], settings: OpenSearchSettings) -> list[Check]:
    blocked = [i.name for i in indices if any(i.settings.get(each) == "true" for each in _BLOCKS)]
    subject = settings.fields.subject
    scanned = [index.name for index in indices if not matching.is_narrowed(index, subject)]
    kept = purge.history(indices) if settings.purge else ["the segments, without purge = true"]
    return [
        Check("delete", "failed", f"Writes are blocked in {', '.join(blocked)}.")
        if blocked
        else Check("delete", "ok", "No index blocks writes. The user's rights were not tried."),
        _keeping("purge", kept, "A merge can drop deleted documents."),
        _keeping("versions", purge.snapshots(cluster, indices, settings.index), "No snapshots."),
        _keeping("replicas", purge.absent_replicas(cluster, indices), "No copy is offline."),
        Check("speed", "warning", f"{subject} is not indexed in {', '.join(scanned)}.")
        if scanned
        else Check("speed", "ok", f"{subject} is indexed."),
    ]


def _keeping(name: str, places: list[str], otherwise: str) -> Check:
    if places:
        return Check(name, "warning", f"Bytes would remain in {'; '.join(places)}.")
    return Check(name, "ok", otherwise)
