"""The vector index of governed memory."""

from collections.abc import Sequence

from memwarden.answers import Backfill, Comparison, IndexStatus
from memwarden.base import Base, Reply, given, operation, path


class IndexOperations(Base):
    @operation
    def index_status(self, tenant: str) -> Reply[IndexStatus]:
        return self._send("GET", path(tenant, "index"))

    @operation
    def rebuild_index(self, tenant: str) -> Reply[IndexStatus]:
        return self._send("POST", path(tenant, "index", "rebuild"))

    @operation
    def start_migration(self, tenant: str) -> Reply[IndexStatus]:
        """To the model that the server's config names in `[index.next_embedder]`."""
        return self._send("POST", path(tenant, "index", "migration"))

    @operation
    def backfill_migration(self, tenant: str) -> Reply[Backfill]:
        """One step. Call it until the answer says `finished`."""
        return self._send("POST", path(tenant, "index", "migration", "backfill"))

    @operation
    def compare_models(
        self,
        tenant: str,
        *,
        queries: Sequence[str] | None = None,
        samples: int | None = None,
        limit: int | None = None,
    ) -> Reply[Comparison]:
        body = given(queries=queries, samples=samples, limit=limit)
        return self._send("POST", path(tenant, "index", "migration", "comparison"), body)

    @operation
    def cut_over(
        self, tenant: str, *, allow_missing: int = 0, back: bool = False
    ) -> Reply[IndexStatus]:
        body = {"allow_missing": allow_missing, "back": back}
        return self._send("POST", path(tenant, "index", "migration", "cutover"), body)

    @operation
    def end_migration(self, tenant: str) -> Reply[IndexStatus]:
        """Drop the model that is not serving."""
        return self._send("DELETE", path(tenant, "index", "migration"))
