"""Every route of the API. A server loads them all, and a command only those that it calls."""

import re
from collections.abc import Collection
from functools import cache
from importlib import import_module

from fastapi import APIRouter
from fastapi.routing import APIRoute

# Each module that has routers, in the order of matching, with the topics of its paths.
MODULES = {
    "memory.memories.routes": "memories banks",
    "memory.recall.routes": "recall lookup memories recalls",
    "memory.summaries.routes": "summaries",
    "memory.imports.routes": "memories",
    "memory.files.routes": "files",
    "memory.gate.routes": "gate",
    "memory.quarantine.routes": "quarantine",
    "memory.gate.policy_routes": "policy",
    "privacy.requests.routes": "requests request-hooks request-settings",
    "privacy.requests.documents": "requests",
    "privacy.requests.mention_review": "requests",
    "rules.restrictions.routes": "restrictions",
    "privacy.subjects.routes": "subjects",
    "erasures.cases.routes": "erasures erasure-replays offboarding reopenings",
    "rules.attachments.routes": "stores",
    "erasures.preflight.routes": "store-checks",
    "recovery.scans.routes": "stores",
    "erasures.hold_routes": "holds",
    "rules.external_locations.routes": "register",
    "access.alerts.routes": "alerts",
    "recovery.taint.routes": "memories traces blast-radius",
    "recovery.incidents.routes": "incidents incident-reports",
    "recovery.switch_routes": "kill-switches",
    "recovery.snapshot_routes": "banks snapshots snapshot-schedules",
    "recovery.rollbacks.routes": "banks rollbacks",
    "recovery.store_snapshots.routes": "stores kill-switches",
    "assurance.audit_log.routes": "audit",
    "assurance.audits.routes": "audit",
    "assurance.clock_jumps.routes": "clock",
    "assurance.evidence.routes": "evidence-packs",
    "rules.purposes.routes": "purposes consents",
    "erasures.cases.consent_routes": "consents",
    "memory.retention.routes": "retention",
    "app.sweep": "sweeps",
    "assurance.reconcile.routes": "apply",
    "memory.indexes.routes": "index",
    "access.tenant_keys.routes": "key",
    "erasures.key_routes": "key",
    "access.signing.routes": "signing-keys",
    "rules.approvals.routes": "tokens",
    "access.tokens.routes": "tokens",
    "access.identity.routes": "revocations identities me",
    "rules.tenants.routes": "tenants",
    "app.public": "healthz readyz signing-key",
}


def topic_of(path: str) -> str:
    """`holds` for /v1/tenants/acme/holds/7, and `recall` for /v1/recall."""
    return re.sub(r"\A/(v1/)?(tenants/[^/]+/)?", "", path).partition("/")[0]


def routes_about(topics: Collection[str] | None = None) -> list[APIRoute]:
    """None stands for every topic."""
    return [
        route
        for module, its in MODULES.items()
        if topics is None or any(each in topics for each in its.split())
        for route in _routes_in(module)
    ]


@cache
def _routes_in(module: str) -> list[APIRoute]:
    """Shared by every app of the process, as including a router would build its routes again."""
    routers = (e for e in vars(import_module(f"control.{module}")).values() if type(e) is APIRouter)
    routes = [route for each in routers for route in each.routes if isinstance(route, APIRoute)]
    for route in routes:
        route.operation_id = route.name
    return routes
