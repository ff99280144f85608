"""The vector index of governed memory."""

from collections.abc import Sequence

from memwarden.base import Base, Reply, given, path


class IndexOperations(Base[Reply]):
    def index_status(self, tenant: str) -> Reply:
        return self._send("GET", path(tenant, "index"))

    def rebuild_index(self, tenant: str) -> Reply:
        return self._send("POST", path(tenant, "index", "rebuild"))

    def start_migration(self, tenant: str) -> Reply:
        """To the model that the server's config names in `[index.next_embedder]`."""
        return self._send("POST", path(tenant, "index", "migration"))

    def backfill_migration(self, tenant: str) -> Reply:
        """One step. Call it until the answer says `finished`."""
        return self._send("POST", path(tenant, "index", "migration", "backfill"))

    def compare_models(
        self,
        tenant: str,
        *,
        queries: Sequence[str] | None = None,
        samples: int | None = None,
        limit: int | None = None,
    ) -> Reply:
        body = given(queries=queries, samples=samples, limit=limit)
        return self._send("POST", path(tenant, "index", "migration", "comparison"), body)

    def cut_over(self, tenant: str, *, allow_missing: int = 0, back: bool = False) -> Reply:
        body = {"allow_missing": allow_missing, "back": back}
        return self._send("POST", path(tenant, "index", "migration", "cutover"), body)

    def end_migration(self, tenant: str) -> Reply:
        """Drop the model that is not serving."""
        return self._send("DELETE", path(tenant, "index", "migration"))
