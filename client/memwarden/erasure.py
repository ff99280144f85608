"""Erasures, holds, the register and attached stores."""

from collections.abc import Sequence
from typing import TypedDict, Unpack

from memwarden.answers import (
    Attachment,
    Empty,
    Envelope,
    Erasure,
    ErasureReplay,
    Hold,
    Location,
    Page,
    PlacedHold,
    Reopening,
    StoreChecks,
)
from memwarden.base import Base, Json, Paging, Reply, given, operation, path


class HitDecisions(TypedDict, total=False):
    """What is the subject's, and what only looks so."""

    aliases: Sequence[str]
    identifiers: Sequence[Json]  # each {"type": ..., "value": ...}
    excluded: Sequence[str]
    excluded_places: Sequence[Json]  # each {"store": ..., "place": ...}


class ErasureOperations(Base):
    @operation
    def start_erasure(
        self,
        tenant: str,
        subject: str | None = None,
        *,
        dry_run: bool = False,
        **decisions: Unpack[HitDecisions],
    ) -> Reply[Erasure]:
        body = given(subject=subject, dry_run=dry_run, **decisions)
        return self._send("POST", path(tenant, "erasures"), body)

    @operation
    def decide(
        self, tenant: str, erasure_id: str, **decisions: Unpack[HitDecisions]
    ) -> Reply[Erasure]:
        """Settle the hits of an incomplete erasure, which then runs again."""
        body = given(**decisions)
        return self._send("POST", path(tenant, "erasures", erasure_id, "decisions"), body)

    @operation
    def erasure(self, tenant: str, erasure_id: str) -> Reply[Erasure]:
        return self._send("GET", path(tenant, "erasures", erasure_id))

    @operation
    def erasures(self, tenant: str, **page: Unpack[Paging]) -> Reply[Page[Erasure]]:
        return self._list(path(tenant, "erasures"), page)

    @operation
    def receipt(
        self, tenant: str, erasure_id: str, *, attempt: int | None = None
    ) -> Reply[Envelope]:
        route = path(tenant, "erasures", erasure_id, "receipt")
        return self._send("GET", route, query=given(attempt=attempt))

    @operation
    def reopen(self, tenant: str, subject: str, *, type: str | None = None) -> Reply[Reopening]:  # noqa: A002
        """Let an erased subject be written about again. Nothing that was erased comes back."""
        return self._send("POST", path(tenant, "reopenings"), given(subject=subject, type=type))

    @operation
    def attest(self, tenant: str, erasure_id: str, *, store: str, by: str) -> Reply[Erasure]:
        route = path(tenant, "erasures", erasure_id, "attestations")
        return self._send("POST", route, {"store": store, "by": by})

    @operation
    def replay_erasures(self, tenant: str, store: str) -> Reply[ErasureReplay]:
        """Apply past erasures again to an attached store that was restored."""
        return self._send("POST", path(tenant, "erasure-replays"), {"store": store})

    @operation
    def offboard(self, tenant: str, *, confirm: str) -> Reply[Erasure]:
        """Erase the tenant everywhere, then destroy its key. `confirm` repeats its id."""
        return self._send("POST", path(tenant, "offboarding"), {"confirm": confirm})

    @operation
    def place_hold(
        self,
        tenant: str,
        *,
        reason: str,
        subject: str | None = None,
        bank: str | None = None,
        source: str | None = None,
        ends_at: str | None = None,
    ) -> Reply[PlacedHold]:
        body = given(reason=reason, subject=subject, bank=bank, source=source, ends_at=ends_at)
        return self._send("POST", path(tenant, "holds"), body)

    @operation
    def holds(self, tenant: str, **page: Unpack[Paging]) -> Reply[Page[Hold]]:
        return self._list(path(tenant, "holds"), page)

    @operation
    def release_hold(self, tenant: str, hold_id: str) -> Reply[Empty]:
        return self._send("DELETE", path(tenant, "holds", hold_id))

    @operation
    def register_place(
        self,
        tenant: str,
        name: str,
        *,
        kind: str,
        expires_at: str | None = None,
        retention_days: int | None = None,
        instructions: str | None = None,
    ) -> Reply[Location]:
        body = given(kind=kind, expires_at=expires_at, retention_days=retention_days)
        body |= given(instructions=instructions)
        return self._send("PUT", path(tenant, "register", name), body)

    @operation
    def register(self, tenant: str, **page: Unpack[Paging]) -> Reply[Page[Location]]:
        return self._list(path(tenant, "register"), page)

    @operation
    def unregister_place(self, tenant: str, name: str) -> Reply[Empty]:
        return self._send("DELETE", path(tenant, "register", name))

    @operation
    def stores(self, tenant: str, **page: Unpack[Paging]) -> Reply[Page[Attachment]]:
        """The tenant's stores and links, past ones too: `attached`, `missing` or `detached`."""
        return self._list(path(tenant, "stores"), page)

    @operation
    def detach_store(self, tenant: str, store: str) -> Reply[Attachment]:
        """Declare that a store which has left the config is gone for good."""
        return self._send("POST", path(tenant, "stores", store, "detach"))

    @operation
    def check_stores(self, *, store: str | None = None) -> Reply[Page[StoreChecks]]:
        return self._send("POST", "/v1/store-checks", given(store=store))
