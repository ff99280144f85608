"""Kill switches, snapshots and rollbacks. Times are RFC 3339 strings."""

from collections.abc import Sequence
from typing import TypedDict, Unpack

from memwarden.answers import (
    Difference,
    Empty,
    Page,
    PastRollback,
    Rollback,
    Schedule,
    Snapshot,
    Switch,
    ThrownSwitch,
)
from memwarden.base import Base, Reply, given, operation, path


class Origin(TypedDict, total=False):
    source: str | None
    source_domain: str | None
    source_prefix: str | None
    writer: str | None
    since: str | None
    until: str | None


class Planning(TypedDict, total=False):
    dry_run: bool
    plan: str | None  # a dry run's; if its memories have changed since, nothing is done
    after: str | None
    limit: int | None


class Choosing(Planning, total=False):
    suspected: bool | None
    keep: Sequence[str] | None
    also: Sequence[str] | None


class BankRollback(Origin, Choosing, total=False):
    to: str | None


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
    def kill_switches(
        self, tenant: str, *, after: str | None = None, limit: int | None = None
    ) -> Reply[Page[Switch]]:
        return self._list(path(tenant, "kill-switches"), after, limit)

    @operation
    def kill_switch(self, tenant: str, switch_id: str) -> Reply[Switch]:
        return self._send("GET", path(tenant, "kill-switches", switch_id))

    @operation
    def lift(self, tenant: str, switch_id: str) -> Reply[Empty]:
        return self._send("DELETE", path(tenant, "kill-switches", switch_id))

    @operation
    def snapshot(
        self, tenant: str, bank: str, *, name: str | None = None, keep_days: int | None = None
    ) -> Reply[Snapshot]:
        body = given(name=name, keep_days=keep_days)
        return self._send("POST", path(tenant, "banks", bank, "snapshots"), body)

    @operation
    def snapshot_all(
        self, tenant: str, *, name: str | None = None, keep_days: int | None = None
    ) -> Reply[Page[Snapshot]]:
        return self._send("POST", path(tenant, "snapshots"), given(name=name, keep_days=keep_days))

    @operation
    def snapshots(
        self, tenant: str, bank: str, *, after: str | None = None, limit: int | None = None
    ) -> Reply[Page[Snapshot]]:
        return self._list(path(tenant, "banks", bank, "snapshots"), after, limit)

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
    def snapshot_schedules(
        self, tenant: str, *, after: str | None = None, limit: int | None = None
    ) -> Reply[Page[Schedule]]:
        return self._list(path(tenant, "snapshot-schedules"), after, limit)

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
        after: str | None = None,
        limit: int | None = None,
    ) -> Reply[Page[Difference]]:
        """What changed from the snapshot `since` to the snapshot `to`, or to now."""
        between = {"from": since, "to": to, "text": text}
        return self._list(path(tenant, "banks", bank, "diff"), after, limit, **between)

    @operation
    def rollback(self, tenant: str, bank: str, **what: Unpack[BankRollback]) -> Reply[Rollback]:
        return self._send("POST", path(tenant, "banks", bank, "rollbacks"), given(**what))

    @operation
    def rollbacks(
        self, tenant: str, *, after: str | None = None, limit: int | None = None
    ) -> Reply[Page[PastRollback]]:
        return self._list(path(tenant, "rollbacks"), after, limit)

    @operation
    def undo_rollback(
        self, tenant: str, rollback_id: str, **how: Unpack[Planning]
    ) -> Reply[Rollback]:
        return self._send("POST", path(tenant, "rollbacks", rollback_id, "undo"), given(**how))
