"""Every route of the API."""

from control.access.alerts.routes import router as alert_routes
from control.access.identity.routes import own_router as own_identity_routes
from control.access.identity.routes import router as identity_routes
from control.access.signing.routes import router as signing_routes
from control.access.tenant_keys.routes import router as key_routes
from control.access.tokens.routes import router as token_routes
from control.app.public import router as public_routes
from control.app.sweep import router as sweep_routes
from control.assurance.audit_log.routes import router as audit_routes
from control.assurance.audits.routes import router as audit_run_routes
from control.assurance.evidence.routes import router as evidence_routes
from control.assurance.reconcile.routes import router as reconcile_routes
from control.erasures.cases.routes import router as erasure_routes
from control.erasures.hold_routes import router as hold_routes
from control.erasures.key_routes import router as key_destruction_routes
from control.erasures.preflight.routes import router as preflight_routes
from control.memory.files.routes import router as file_routes
from control.memory.gate.policy_routes import router as policy_routes
from control.memory.gate.routes import router as gate_routes
from control.memory.imports.routes import router as import_routes
from control.memory.indexes.routes import router as index_routes
from control.memory.memories.routes import router as memory_routes
from control.memory.quarantine.routes import router as quarantine_routes
from control.memory.recall.routes import router as recall_routes
from control.memory.retention.routes import router as retention_routes
from control.memory.summaries.routes import router as summary_routes
from control.privacy.requests.documents import router as request_document_routes
from control.privacy.requests.mention_routes import router as mention_routes
from control.privacy.requests.routes import router as request_routes
from control.privacy.subjects.routes import router as subject_routes
from control.recovery.incidents.routes import router as incident_routes
from control.recovery.rollbacks.routes import router as rollback_routes
from control.recovery.scans.routes import router as scan_routes
from control.recovery.snapshot_routes import router as snapshot_routes
from control.recovery.store_snapshots.routes import router as capture_routes
from control.recovery.switch_routes import router as switch_routes
from control.recovery.taint.routes import router as taint_routes
from control.rules.attachments.routes import router as attachment_routes
from control.rules.external_locations.routes import router as register_routes
from control.rules.purposes.routes import router as purpose_routes
from control.rules.restrictions.routes import router as restriction_routes
from control.rules.tenants.routes import router as tenant_routes

ROUTERS = (
    memory_routes,
    recall_routes,
    summary_routes,
    import_routes,
    file_routes,
    gate_routes,
    quarantine_routes,
    policy_routes,
    request_routes,
    request_document_routes,
    mention_routes,
    restriction_routes,
    subject_routes,
    erasure_routes,
    attachment_routes,
    preflight_routes,
    scan_routes,
    hold_routes,
    register_routes,
    alert_routes,
    taint_routes,
    incident_routes,
    switch_routes,
    snapshot_routes,
    rollback_routes,
    capture_routes,
    audit_routes,
    audit_run_routes,
    evidence_routes,
    purpose_routes,
    retention_routes,
    sweep_routes,
    reconcile_routes,
    index_routes,
    key_routes,
    key_destruction_routes,
    signing_routes,
    token_routes,
    identity_routes,
    own_identity_routes,
    tenant_routes,
    public_routes,
)
