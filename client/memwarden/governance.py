"""Purposes, consent, retention, gate rules and the review queue."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Unpack

from memwarden.answers import (
    Checked,
    Consent,
    Empty,
    Page,
    PastConsent,
    PolicyReplay,
    PolicyVersion,
    Purpose,
    Reconciled,
    Retention,
    Reviewed,
    Rule,
    SavedRetention,
    Swept,
    Waiting,
)
from memwarden.base import Base, Paging, Reply, given, operation, paging, path

Document = Mapping[str, Any]


class GovernanceOperations(Base):
    @operation
    def declare_purpose(
        self,
        tenant: str,
        name: str,
        *,
        basis: str,
        training: bool | None = None,
        agreement: Document | None = None,
    ) -> Reply[Purpose]:
        body = given(basis=basis, training=training, agreement=agreement)
        return self._send("PUT", path(tenant, "purposes", name), body)

    @operation
    def retract_purpose(self, tenant: str, name: str) -> Reply[Empty]:
        return self._send("DELETE", path(tenant, "purposes", name))

    @operation
    def purposes(self, tenant: str, **page: Unpack[Paging]) -> Reply[Page[Purpose]]:
        return self._list(path(tenant, "purposes"), page)

    @operation
    def record_consent(
        self,
        tenant: str,
        *,
        subject: str,
        purpose: str,
        granted: bool,
        category: str | None = None,
        expires_at: datetime | str | None = None,
    ) -> Reply[Consent]:
        expiry = expires_at.isoformat() if isinstance(expires_at, datetime) else expires_at
        body = given(subject=subject, purpose=purpose, granted=granted, category=category)
        return self._send("POST", path(tenant, "consents"), body | given(expires_at=expiry))

    @operation
    def consents(
        self, tenant: str, *, subject: str, purpose: str | None = None, **page: Unpack[Paging]
    ) -> Reply[Page[PastConsent]]:
        body = given(subject=subject, purpose=purpose)
        return self._send("POST", path(tenant, "consents", "history"), body, paging(**page))

    @operation
    def retention(self, tenant: str) -> Reply[Retention]:
        return self._send("GET", path(tenant, "retention"))

    @operation
    def set_retention(self, tenant: str, retention: Document) -> Reply[SavedRetention]:
        return self._send("PUT", path(tenant, "retention"), dict(retention))

    @operation
    def sweep(self, tenant: str) -> Reply[Swept]:
        return self._send("POST", path(tenant, "sweeps"))

    @operation
    def policy(self, tenant: str) -> Reply[PolicyVersion]:
        return self._send("GET", path(tenant, "policy"))

    @operation
    def save_policy(self, tenant: str, rules: Document) -> Reply[PolicyVersion]:
        return self._send("PUT", path(tenant, "policy"), dict(rules))

    @operation
    def policy_versions(self, tenant: str, **page: Unpack[Paging]) -> Reply[Page[PolicyVersion]]:
        return self._list(path(tenant, "policy", "versions"), page)

    @operation
    def shipped_rules(self, tenant: str) -> Reply[Page[Rule]]:
        return self._send("GET", path(tenant, "policy", "shipped-rules"))

    @operation
    def replay_policy(
        self, tenant: str, rules: Document, **page: Unpack[Paging]
    ) -> Reply[PolicyReplay]:
        """The past writes that would fare differently under draft rules. It pages like a list."""
        return self._send("POST", path(tenant, "policy", "replays"), dict(rules), paging(**page))

    @operation
    def apply(
        self, tenant: str, settings: Document, *, dry_run: bool = False, plan: str | None = None
    ) -> Reply[Reconciled]:
        """`settings` holds any of `purposes`, `retention` and `gate`. `plan` is from a dry run."""
        body = dict(settings) | given(dry_run=dry_run, plan=plan)
        return self._send("POST", path(tenant, "apply"), body)

    @operation
    def try_policy(
        self,
        tenant: str,
        text: str,
        *,
        source_kind: str,
        explicit: bool | None = None,
        category: str | None = None,
        purpose: str | None = None,
    ) -> Reply[Checked]:
        """What the rules in force would do with a text. Nothing is stored."""
        how = given(source_kind=source_kind, explicit=explicit, category=category, purpose=purpose)
        return self._send("POST", path(tenant, "policy", "trials"), {"text": text, **how})

    @operation
    def quarantine(
        self, tenant: str, *, bank: str | None = None, **page: Unpack[Paging]
    ) -> Reply[Page[Waiting]]:
        return self._list(path(tenant, "quarantine"), page, bank=bank)

    @operation
    def release(self, tenant: str, memory_id: str) -> Reply[Reviewed]:
        return self._send("POST", path(tenant, "quarantine", memory_id, "release"))

    @operation
    def reject(self, tenant: str, memory_id: str) -> Reply[Reviewed]:
        return self._send("POST", path(tenant, "quarantine", memory_id, "reject"))
