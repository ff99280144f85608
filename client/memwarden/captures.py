"""Snapshots, rollbacks and quarantine of attached stores. A call that reads a store through takes
as long as that does, so give the client a timeout to match."""

from collections.abc import Sequence
from typing import TypedDict, Unpack

from memwarden.base import Base, Reply, given, path


class StorePlanning(TypedDict, total=False):
    dry_run: bool
    plan: str | None  # a dry run's; if its records have changed since, nothing is done


class StoreRollback(StorePlanning, total=False):
    to: str | None
    through: str | None
    source: str | None
    source_domain: str | None
    source_prefix: str | None
    incident: str | None


class CaptureOperations(Base[Reply]):
    def snapshot_store(
        self, tenant: str, store: str, *, name: str | None = None, keep_days: int | None = None
    ) -> Reply:
        body = given(name=name, keep_days=keep_days)
        return self._send("POST", path(tenant, "stores", store, "snapshots"), body)

    def store_snapshots(
        self, tenant: str, store: str, *, after: str | None = None, limit: int | None = None
    ) -> Reply:
        return self._list(path(tenant, "stores", store, "snapshots"), after, limit)

    def delete_store_snapshot(self, tenant: str, store: str, snapshot_id: str) -> Reply:
        return self._send("DELETE", path(tenant, "stores", store, "snapshots", snapshot_id))

    def diff_store(
        self,
        tenant: str,
        store: str,
        *,
        since: str,
        to: str | None = None,
        text: bool | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> Reply:
        """What changed from the snapshot `since` to the snapshot `to`, or to now."""
        between = {"from": since, "to": to, "text": text}
        return self._list(path(tenant, "stores", store, "diff"), after, limit, **between)

    def roll_back_store(self, tenant: str, store: str, **what: Unpack[StoreRollback]) -> Reply:
        return self._send("POST", path(tenant, "stores", store, "rollbacks"), given(**what))

    def store_plan(
        self,
        tenant: str,
        store: str,
        plan: str,
        *,
        after: str | None = None,
        limit: int | None = None,
    ) -> Reply:
        """A dry run's steps."""
        return self._list(path(tenant, "stores", store, "plans", plan), after, limit)

    def store_rollbacks(
        self, tenant: str, store: str, *, after: str | None = None, limit: int | None = None
    ) -> Reply:
        return self._list(path(tenant, "stores", store, "rollbacks"), after, limit)

    def undo_store_rollback(
        self, tenant: str, store: str, rollback_id: str, **how: Unpack[StorePlanning]
    ) -> Reply:
        route = path(tenant, "stores", store, "rollbacks", rollback_id, "undo")
        return self._send("POST", route, given(**how))

    def store_quarantine(
        self, tenant: str, store: str, *, after: str | None = None, limit: int | None = None
    ) -> Reply:
        return self._list(path(tenant, "stores", store, "quarantine"), after, limit)

    def discard_store_record(self, tenant: str, store: str, entry: str) -> Reply:
        return self._send("DELETE", path(tenant, "stores", store, "quarantine", entry))

    def move_records(self, tenant: str, switch_id: str, *, quarantine: Sequence[str]) -> Reply:
        """Move into quarantine what these stores hold now of the switch's source."""
        route = path(tenant, "kill-switches", switch_id, "stores")
        return self._send("POST", route, {"quarantine": quarantine})

    def moved_records(self, tenant: str, switch_id: str) -> Reply:
        return self._send("GET", path(tenant, "kill-switches", switch_id, "stores"))
