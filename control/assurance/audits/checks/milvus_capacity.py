"""A Milvus server makes no new collection once shards times partitions, summed over all that it
has, would pass `rootCoord.maxGeneralCapacity`. It does not tell a client that setting."""

from collections.abc import Iterator

from cachetools import TTLCache
from pydantic import SecretStr

from control.assurance.audits.observations import Audit, Observation, Off, unchecked
from control.core.settings.config import INDEX
from stores.contract import StoreError
from stores.milvus.settings import MilvusSettings

NEAR, VERY_NEAR = 0.8, 0.95

# A tick audits every tenant, and a count asks about every collection.
_counts = TTLCache[str, int](100, 600)


def check(audit: Audit) -> Iterator[Observation]:
    if not (ceiling := audit.settings.milvus_capacity):
        raise Off("audits.milvus_capacity is 0.")
    if not (servers := dict(_servers(audit))):
        raise Off("The tenant uses no Milvus server.")
    from stores.milvus.capacity import capacity_used

    for name, (uri, token) in servers.items():
        try:
            used = _counts.get(uri) if audit.scheduled else None
            if used is None:
                used = _counts[uri] = capacity_used(uri, token)
        except StoreError as error:
            yield unchecked(error, name)
            continue
        if used >= NEAR * ceiling:
            yield Observation(
                "milvus_near_capacity",
                "critical" if used >= VERY_NEAR * ceiling else "warning",
                f"The server's collections, shards and partitions use {used:,} of {ceiling:,}.",
                "Drop collections, or raise rootCoord.maxGeneralCapacity on the server and "
                "audits.milvus_capacity with it.",
                name,
                amount=used,
                evidence={"used": used, "ceiling": ceiling},
            )


def _servers(audit: Audit) -> Iterator[tuple[str, tuple[str, SecretStr | None]]]:
    index = audit.index_settings
    if index and index.kind == "milvus":
        yield INDEX, (index.url.get_secret_value(), index.token)
    for name, store in audit.attached.items():
        if isinstance(store, MilvusSettings) and "://" in store.uri:
            yield name, (store.uri, store.token)
