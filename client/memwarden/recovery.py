"""Kill switches, and the snapshots and rollbacks of banks and of attached stores.

Times are RFC 3339 strings. A call that reads a whole store takes as long as that does, so give the
client a timeout to match."""

from collections.abc import Sequence
from typing import TypedDict, Unpack

from memwarden.answers import (
    Difference,
    Empty,
    Page,
    PastRollback,
    PastStoreRollback,
    QuarantinedRecord,
    Rollback,
    Schedule,
    Snapshot,
    StillOut,
    StoreDifference,
    StoreMove,
    StoreRollback,
    StoreSnapshot,
    StoreStep,
    Switch,
    ThrownSwitch,
)
from memwarden.base import Base, Paging, Reply, given, operation, path


class Sources(TypedDict, total=False):
    source: str | None
    source_domain: str | None
    source_prefix: str | None


class Origin(Sources, total=False):
    writer: str | None
    since: str | None
    until: str | None


class Planning(TypedDict, total=False):
    dry_run: bool
    plan: str | None  # a dry run's; if what it covers has changed since, nothing is done


class PagedPlanning(Planning, Paging):
    pass


class Choosing(PagedPlanning, total=False):
    suspected: bool | None
    keep: Sequence[str] | None
    also: Sequence[str] | None


class NewRollback(Origin, Choosing, total=False):
    to: str | None


class NewStoreRollback(Sources, Planning, total=False):
    to: str | None
    through: str | None
    incident: str | None


class NewSnapshot(TypedDict, total=False):
    name: str | None
    keep_days: int | None


class RecoveryOperations(Base):
    @operation
    def kill(
        self,
        tenant: str,
        *,
        scope: str,
        reason: str,
        target: str | None = None,
        ends_at: str | None = None,
        quarantine: Sequence[str] | None = None,
    ) -> Reply[ThrownSwitch]:
        body = given(scope=scope, target=target, reason=reason, ends_at=ends_at)
        body |= given(quarantine=quarantine)
        return self._send("POST", path(tenant, "kill-switches"), body)

    @operation
    def kill_switches(self, tenant: str, **page: Unpack[Paging]) -> Reply[Page[Switch]]:
        return self._list(path(tenant, "kill-switches"), page)

    @operation
    def kill_switch(self, tenant: str, switch_id: str) -> Reply[Switch]:
        return self._send("GET", path(tenant, "kill-switches", switch_id))

    @operation
    def lift(self, tenant: str, switch_id: str) -> Reply[StillOut | Empty]:
        """The answer is empty unless some of the records that it moved have not gone back."""
        return self._send("DELETE", path(tenant, "kill-switches", switch_id))

    @operation
    def snapshot(self, tenant: str, bank: str, **new: Unpack[NewSnapshot]) -> Reply[Snapshot]:
        return self._send("POST", path(tenant, "banks", bank, "snapshots"), given(**new))

    @operation
    def snapshot_all(self, tenant: str, **new: Unpack[NewSnapshot]) -> Reply[Page[Snapshot]]:
        return self._send("POST", path(tenant, "snapshots"), given(**new))

    @operation
    def snapshots(self, tenant: str, bank: str, **page: Unpack[Paging]) -> Reply[Page[Snapshot]]:
        return self._list(path(tenant, "banks", bank, "snapshots"), page)

    @operation
    def delete_snapshot(self, tenant: str, bank: str, snapshot_id: str) -> Reply[Empty]:
        return self._send("DELETE", path(tenant, "banks", bank, "snapshots", snapshot_id))

    @operation
    def schedule_snapshots(
        self,
        tenant: str,
        name: str,
        *,
        every_minutes: int,
        keep_days: int,
        bank: str | None = None,
        store: str | None = None,
    ) -> Reply[Schedule]:
        body = given(every_minutes=every_minutes, keep_days=keep_days, bank=bank, store=store)
        return self._send("PUT", path(tenant, "snapshot-schedules", name), body)

    @operation
    def snapshot_schedules(self, tenant: str, **page: Unpack[Paging]) -> Reply[Page[Schedule]]:
        return self._list(path(tenant, "snapshot-schedules"), page)

    @operation
    def unschedule_snapshots(self, tenant: str, name: str) -> Reply[Empty]:
        return self._send("DELETE", path(tenant, "snapshot-schedules", name))

    @operation
    def diff(
        self,
        tenant: str,
        bank: str,
        *,
        since: str,
        to: str | None = None,
        text: bool | None = None,
        **page: Unpack[Paging],
    ) -> Reply[Page[Difference]]:
        """What changed from the snapshot `since` to the snapshot `to`, or to now."""
        between = {"from": since, "to": to, "text": text}
        return self._list(path(tenant, "banks", bank, "diff"), page, **between)

    @operation
    def rollback(self, tenant: str, bank: str, **what: Unpack[NewRollback]) -> Reply[Rollback]:
        return self._send("POST", path(tenant, "banks", bank, "rollbacks"), given(**what))

    @operation
    def rollbacks(self, tenant: str, **page: Unpack[Paging]) -> Reply[Page[PastRollback]]:
        return self._list(path(tenant, "rollbacks"), page)

    @operation
    def undo_rollback(
        self, tenant: str, rollback_id: str, **how: Unpack[PagedPlanning]
    ) -> Reply[Rollback]:
        return self._send("POST", path(tenant, "rollbacks", rollback_id, "undo"), given(**how))

    @operation
    def snapshot_store(
        self, tenant: str, store: str, **new: Unpack[NewSnapshot]
    ) -> Reply[StoreSnapshot]:
        return self._send("POST", path(tenant, "stores", store, "snapshots"), given(**new))

    @operation
    def store_snapshots(
        self, tenant: str, store: str, **page: Unpack[Paging]
    ) -> Reply[Page[StoreSnapshot]]:
        return self._list(path(tenant, "stores", store, "snapshots"), page)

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
        **page: Unpack[Paging],
    ) -> Reply[Page[StoreDifference]]:
        """What changed from the snapshot `since` to the snapshot `to`, or to now."""
        between = {"from": since, "to": to, "text": text}
        return self._list(path(tenant, "stores", store, "diff"), page, **between)

    @operation
    def roll_back_store(
        self, tenant: str, store: str, **what: Unpack[NewStoreRollback]
    ) -> Reply[StoreRollback]:
        return self._send("POST", path(tenant, "stores", store, "rollbacks"), given(**what))

    @operation
    def store_plan(
        self, tenant: str, store: str, plan: str, **page: Unpack[Paging]
    ) -> Reply[Page[StoreStep]]:
        """A dry run's steps."""
        return self._list(path(tenant, "stores", store, "plans", plan), page)

    @operation
    def store_rollbacks(
        self, tenant: str, store: str, **page: Unpack[Paging]
    ) -> Reply[Page[PastStoreRollback]]:
        return self._list(path(tenant, "stores", store, "rollbacks"), page)

    @operation
    def undo_store_rollback(
        self, tenant: str, store: str, rollback_id: str, **how: Unpack[Planning]
    ) -> Reply[StoreRollback]:
        route = path(tenant, "stores", store, "rollbacks", rollback_id, "undo")
        return self._send("POST", route, given(**how))

    @operation
    def store_quarantine(
        self, tenant: str, store: str, **page: Unpack[Paging]
    ) -> Reply[Page[QuarantinedRecord]]:
        return self._list(path(tenant, "stores", store, "quarantine"), page)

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
