"""Snapshots, rollbacks and quarantine of attached stores. A call that reads a store through takes
as long as that does, so give the client a timeout to match."""

from collections.abc import Sequence
from typing import TypedDict, Unpack

from memwarden.answers import (
    Empty,
    Page,
    PastStoreRollback,
    QuarantinedRecord,
    StoreDifference,
    StoreMove,
    StoreRollback,
    StoreSnapshot,
    StoreStep,
)
from memwarden.base import Base, Reply, given, operation, path


class StorePlanning(TypedDict, total=False):
    dry_run: bool
    plan: str | None  # a dry run's; if its records have changed since, nothing is done


class NewStoreRollback(StorePlanning, total=False):
    to: str | None
    through: str | None
    source: str | None
    source_domain: str | None
    source_prefix: str | None
    incident: str | None


class CaptureOperations(Base):
    @operation
    def snapshot_store(
        self, tenant: str, store: str, *, name: str | None = None, keep_days: int | None = None
    ) -> Reply[StoreSnapshot]:
        body = given(name=name, keep_days=keep_days)
        return self._send("POST", path(tenant, "stores", store, "snapshots"), body)

    @operation
    def store_snapshots(
        self, tenant: str, store: str, *, after: str | None = None, limit: int | None = None
    ) -> Reply[Page[StoreSnapshot]]:
        return self._list(path(tenant, "stores", store, "snapshots"), after, limit)

    @operation
    def delete_store_snapshot(self, tenant: str, store: str, snapshot_id: str) -> Reply[Empty]:
        return self._send("DELETE", path(tenant, "stores", store, "snapshots", snapshot_id))

    @operation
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
    ) -> Reply[Page[StoreDifference]]:
        """What changed from the snapshot `since` to the snapshot `to`, or to now."""
        between = {"from": since, "to": to, "text": text}
        return self._list(path(tenant, "stores", store, "diff"), after, limit, **between)

    @operation
    def roll_back_store(
        self, tenant: str, store: str, **what: Unpack[NewStoreRollback]
    ) -> Reply[StoreRollback]:
        return self._send("POST", path(tenant, "stores", store, "rollbacks"), given(**what))

    @operation
    def store_plan(
        self,
        tenant: str,
        store: str,
        plan: str,
        *,
        after: str | None = None,
        limit: int | None = None,
    ) -> Reply[Page[StoreStep]]:
        """A dry run's steps."""
        return self._list(path(tenant, "stores", store, "plans", plan), after, limit)

    @operation
    def store_rollbacks(
        self, tenant: str, store: str, *, after: str | None = None, limit: int | None = None
    ) -> Reply[Page[PastStoreRollback]]:
        return self._list(path(tenant, "stores", store, "rollbacks"), after, limit)

    @operation
    def undo_store_rollback(
        self, tenant: str, store: str, rollback_id: str, **how: Unpack[StorePlanning]
    ) -> Reply[StoreRollback]:
        route = path(tenant, "stores", store, "rollbacks", rollback_id, "undo")
        return self._send("POST", route, given(**how))

    @operation
    def store_quarantine(
        self, tenant: str, store: str, *, after: str | None = None, limit: int | None = None
    ) -> Reply[Page[QuarantinedRecord]]:
        return self._list(path(tenant, "stores", store, "quarantine"), after, limit)

    @operation
    def discard_store_record(self, tenant: str, store: str, entry: str) -> Reply[Empty]:
        return self._send("DELETE", path(tenant, "stores", store, "quarantine", entry))

    @operation
    def move_records(
        self, tenant: str, switch_id: str, *, quarantine: Sequence[str]
    ) -> Reply[Page[StoreMove]]:
        """Move into quarantine what these stores hold now of the switch's source."""
        route = path(tenant, "kill-switches", switch_id, "stores")
        return self._send("POST", route, {"quarantine": quarantine})

    @operation
    def moved_records(self, tenant: str, switch_id: str) -> Reply[Page[StoreMove]]:
        return self._send("GET", path(tenant, "kill-switches", switch_id, "stores"))
