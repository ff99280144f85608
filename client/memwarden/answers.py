# Generated from the OpenAPI document by `python -m tools.sdk_answers`. Do not edit.
"""The types of the API's answers. At run time each is a plain dict."""

from typing import Any, Generic, Literal, NotRequired, TypedDict, TypeVar, final

Item = TypeVar("Item")


class Page(TypedDict, Generic[Item]):
    items: list[Item]
    next: str | None


class Empty(TypedDict):
    """An answer without a body."""


@final
class File(TypedDict):
    content: bytes
    media_type: str


class Downloaded(TypedDict):
    size: int


Status = Literal["running", "planned", "incomplete", "held", "complete"]
State = Literal["purged", "deleted", "expiring", "attested", "held", "remaining", "unchecked"]


class Clock(TypedDict):
    time: str
    system_time: str
    ahead_seconds: int


class Changed(TypedDict):
    files: int


@final
class FileRead(TypedDict):
    kind: Literal["file"]
    path: str
    id: str
    revision: int
    version: str
    text: str


class FileEntry(TypedDict):
    path: str
    id: str
    size: int


@final
class Directory(TypedDict):
    kind: Literal["directory"]
    path: str
    files: list[FileEntry]


class Observed(TypedDict):
    action: Literal["allow", "quarantine", "deny"]
    reasons: list[str]


class FileWritten(TypedDict):
    path: str
    id: str
    revision: int
    state: Literal["active", "quarantined"]
    text: str
    reasons: list[str]
    observed: Observed | None


class Permission(TypedDict):
    allowed: bool
    reasons: list[str]


class Verdict(TypedDict):
    allowed: bool
    reasons: list[str]
    unfit: list[str]
    observed: Permission | None


class Flag(TypedDict):
    kind: Literal["near_duplicate", "conflict"]
    id: str


@final
class Written(TypedDict):
    id: str
    revision: int
    state: Literal["active", "quarantined"]
    trust: Literal["trusted", "untrusted"]
    text: str
    reasons: list[str]
    metadata: dict[str, Any]
    flags: list[Flag]
    observed: Observed | None
    status: int


class GateFinding(TypedDict):
    kind: Literal["instruction", "secret", "pii"]
    type: str
    start: int
    end: int


class FindingType(TypedDict):
    kind: Literal["instruction", "secret", "pii"]
    type: str


class Checked(TypedDict):
    action: Literal["allow", "quarantine", "deny"]
    text: str
    reasons: list[str]
    findings: list[GateFinding]
    metadata: dict[str, Any]
    metadata_findings: list[FindingType]
    observed: Observed | None


class Source(TypedDict):
    kind: Literal["user", "curated", "email", "web", "tool", "agent"]
    id: str


class Allowed(TypedDict):
    index: int
    id: str | None
    revision: int | None
    text: str
    trust: Literal["trusted", "untrusted"]
    source: Source | None


class Dropped(TypedDict):
    index: int
    reason: Literal["unavailable", "quarantined", "altered", "origin_unknown", "over_budget"]


class Filtered(TypedDict):
    recall_id: str
    context_hash: str
    memories: list[Allowed]
    dropped: list[Dropped]
    context: str


class RadiusCounts(TypedDict):
    bad_writes: int
    derived: int
    suspected: int
    banks: int
    recalls: int
    turns: int
    agents: int
    people: int


class LostRecalls(TypedDict):
    since: str
    until: str


class RecallWindow(TypedDict):
    since: str | None
    until: str
    lost: list[LostRecalls]


class Unknown(TypedDict):
    recalls_without_trace: int
    recalls_without_subject: int
    writes_without_lineage: int
    writes_outside_window: int
    unbound_stores: list[str]


class Reader(TypedDict):
    name: str
    recalls: int
    people: int
    first_at: str
    last_at: str


class StoreMove(TypedDict):
    store: str
    done: bool
    moved: int
    failed: int
    quarantined: int
    detail: str | None


class PastStoreRollback(TypedDict):
    removed: int
    restored: int
    kept: int
    conflicts: int
    id: str
    store: str
    incident: str | None
    created_at: str
    finished_at: str | None
    undone_by: str | None


class IncidentStore(TypedDict):
    store: str
    snapshot: str | None
    quarantine: StoreMove | None
    rollbacks: list[PastStoreRollback]


class Switch(TypedDict):
    id: str
    scope: (
        Literal[
            "source", "source_domain", "source_prefix", "writer", "memory", "bank", "tenant_writes"
        ]
        | Literal["revisions", "suspects"]
    )
    target: str | None
    reason: str
    created_by: str
    created_at: str
    ends_at: str | None
    lifted_at: str | None


class Hold(TypedDict):
    id: str
    scope: Literal["subject", "bank", "source", "incident"]
    target: str | None
    reason: str
    created_by: str
    created_at: str
    ends_at: str | None
    released_at: str | None


class Incident(TypedDict):
    id: str
    origin: dict[str, str | list[str]]
    reason: str
    opened_by: str
    aware_at: str
    opened_at: str
    closed_at: str | None
    switch: Switch | None
    suspects_switch: Switch | None
    hold: Hold


class TimelineEntry(TypedDict):
    what: str
    event: dict[str, Any]
    proof: list[str]


class TenantReport(TypedDict):
    counts: RadiusCounts
    window: RecallWindow
    unknown: Unknown
    agents: list[Reader]
    still_recallable: int
    stores: list[IncidentStore]
    tenant: str
    incident: Incident
    timeline: list[TimelineEntry]
    checkpoint: str


class IncidentReport(TypedDict):
    format: Literal[1]
    made_at: str
    tenants: list[TenantReport]
    markdown: str


class MemoryLabel(TypedDict):
    name: str
    confidence: float


class Memory(TypedDict):
    id: str
    revision: int
    text: str
    trust: Literal["trusted", "untrusted"]
    source: Source
    key: str | None
    category: str | None
    type: str | None
    labels: list[MemoryLabel]
    metadata: dict[str, Any]
    flags: list[Flag]
    created_at: str


class Recalled(Memory):
    score: float
    scores: dict[str, float]


class Recall(TypedDict):
    recall_id: str
    context_hash: str
    memories: list[Recalled]
    context: str
    arms: list[str]
    arms_off: dict[str, str]


class Me(TypedDict):
    name: str
    role: Literal["admin", "privacy", "responder", "auditor", "agent"]
    tenant: str | None


@final
class ProblemBody(TypedDict):
    type: str
    title: str
    status: int
    code: str
    detail: str
    retry_after: NotRequired[int | None]


class BatchAnswer(TypedDict):
    items: list[Written | ProblemBody]


class Stored(TypedDict):
    where: str
    id: str
    revision: int
    state: str
    status: int


class Failed(TypedDict):
    where: str
    code: str
    detail: str


class Imported(TypedDict):
    items: list[Stored]
    errors: list[Failed]


class Logged(TypedDict):
    recall_id: str
    context_hash: str


@final
class Taken(TypedDict):
    id: str | None
    created: bool
    subject: str
    type: Literal["erase", "access", "restrict"]
    regime: Literal["gdpr", "uk", "ccpa"]
    reference: str | None
    state: Literal["unverified", "verified", "started", "closed", "refused"]
    received: str
    due: str
    acknowledge_by: str | None


class SigningKey(TypedDict):
    id: str
    state: Literal["current", "retired", "revoked"]
    provider: str
    kms_key_id: str
    created_at: str
    pem: str


class Check(TypedDict):
    name: str
    outcome: Literal["ok", "warning", "failed"]
    detail: str


class StoreChecks(TypedDict):
    name: str
    kind: str
    checks: list[Check]


class Tenant(TypedDict):
    id: str
    created_at: str


class Alert(TypedDict):
    id: str
    kind: Literal["id_enumeration", "subject_enumeration", "quarantine_burst"]
    cause: str
    actor: str
    memory_id: str | None
    revision: int | None
    threshold: int
    window_seconds: int
    raised_at: str
    acknowledged_by: str | None
    acknowledged_at: str | None


class Change(TypedDict):
    path: str
    before: Any
    after: Any


class Reconciled(TypedDict):
    dry_run: bool
    plan: str
    changes: list[Change]
    ending: int
    recalls_ending: int


class Archived(TypedDict):
    events: int
    files: list[str]
    total: int
    more: bool


class SignedHead(TypedDict):
    size: int
    checkpoint: str
    verifier_key: str


class Proof(SignedHead):
    proof: list[str]


class Event(TypedDict):
    format: int
    seq: int
    time: str
    tenant: str
    actor: str
    token: str | None
    action: str
    facts: dict[str, Any]


class AuditFinding(TypedDict):
    id: str
    check: str
    kind: str
    store: str | None
    severity: Literal["critical", "warning", "advice"]
    state: Literal["open", "acknowledged", "accepted", "resolved"]
    detail: str
    remedy: str
    amount: int
    evidence: dict[str, Any]
    first_seen_at: str
    last_seen_at: str
    last_run_id: str
    resolved_at: str | None
    handled_by: str | None
    reason: str | None
    accepted_until: str | None


class Feed(TypedDict):
    items: list[dict[str, Any]]
    next: str | None
    cursor: str | None


class Result(TypedDict):
    name: str
    outcome: Literal["passed", "found", "unchecked", "off"]
    detail: str | None
    findings: list[str]
    stores: list[str]


class Run(TypedDict):
    id: str
    status: Literal["waiting", "running", "clean", "found", "unchecked"]
    tick: str | None
    started_by: str
    created_at: str
    started_at: str | None
    finished_at: str | None
    checks: list[Result]


class StoreHealth(TypedDict):
    name: str
    kind: str
    state: Literal["passed", "found", "unchecked"]
    detail: str | None
    checked_at: str | None
    last_good_at: str | None


class Bank(TypedDict):
    name: str
    created_at: str


class Difference(TypedDict):
    id: str
    change: Literal["added", "changed", "removed"]
    diff: str | None


class Conflict(TypedDict):
    line: str
    kept: bool


class Step(TypedDict):
    id: str
    bank: str
    outcome: Literal["removed", "restored", "conflict", "kept"]
    cause: Literal["direct", "derived", "suspected"] | None
    hidden: bool
    diff: str | None
    lines: list[Conflict]


class Rollback(TypedDict):
    id: str
    dry_run: bool
    plan: str
    removed: int
    restored: int
    conflicts: int
    kept: int
    writes_outside_window: int
    items: list[Step]
    next: str | None
    undo: str | None


class Snapshot(TypedDict):
    id: str
    bank: str
    name: str | None
    created_at: str
    expires_at: str | None


class Shown(TypedDict):
    id: str
    revision: int
    status: Literal[
        "active",
        "quarantined",
        "hidden",
        "superseded",
        "rolled_back",
        "forgotten",
        "ended",
        "deleted",
    ]
    bank: str | None
    writer: str | None
    created_at: str | None
    subject: str | None
    source: Source | None
    text: str | None


class Tainted(Shown):
    cause: Literal["direct", "derived", "suspected"]
    parents: list[str]
    served_to: list[str]
    in_window: bool


class NearCopy(Shown):
    likeness: float
    like: str


class BlastRadius(TypedDict):
    first_write: Tainted | None
    last_write: Tainted | None
    counts: RadiusCounts
    window: RecallWindow
    unknown: Unknown
    agents: list[Reader]
    writes: Page[Tainted]
    near_copies: list[NearCopy]
    near_copies_compared: int
    near_copies_complete: bool


class Consent(TypedDict):
    id: str
    subject: str
    purpose: str
    category: str | None
    granted: bool
    recorded_at: str
    expires_at: str | None


class PastConsent(Consent):
    in_force: bool


class ErasureReplay(TypedDict):
    erasures: list[str]
    reopened: int


class Kept(TypedDict):
    place: str
    reason: str
    records: int


class Report(TypedDict):
    searched: str
    not_searched: list[str]
    retained: list[Kept]
    excluded: int
    mentions: int
    deferred: bool


class WayOut(TypedDict):
    action: Literal["config", "alias", "exclude", "exclude_place", "retain", "attest", "by_hand"]
    text: str
    option: str | None
    config: str | None


class Hit(TypedDict):
    kind: Literal["owner", "name", "field", "value", "key", "text", "unreadable", "shape"]
    outcome: Literal["remaining", "unchecked", "retained", "excluded"]
    noun: str
    place: str
    field: str | None
    value: str | None
    is_askable: bool
    records: int
    summary: str
    description: str
    reason: str | None
    ways_out: list[WayOut]


class Count(TypedDict):
    type: str
    value: str
    found: int


class StoreProgress(TypedDict):
    name: str
    kind: str
    mode: Literal["governed", "attached", "outside"]
    state: State
    found: int
    remaining: int
    detail: str
    until: str | None
    cross_check: Report | None
    step: Literal["waiting", "find", "delete", "cross_check", "purge", "verify", "done"]
    resumes_at: str | None
    hits: list[Hit]
    identifiers: list[Count]


class WalkId(TypedDict):
    type: str
    value: str


class WalkStep(TypedDict):
    link: str
    source: WalkId
    target: WalkId


class Walk(TypedDict):
    given: list[WalkId]
    steps: list[WalkStep]
    set_aside: list[WalkId]
    excluded: list[str]
    none_of: list[str]
    stopped: str | None
    hits: list[Hit]


class Erasure(TypedDict):
    id: str
    scope: Literal["person", "tenant"]
    status: Status
    waits_for_key: bool
    dry_run: bool
    attempt: int
    opened_at: str
    finished_at: str | None
    stores: list[StoreProgress]
    summary: str | None
    walk: Walk | None


class Signature(TypedDict):
    keyid: str
    sig: str


class Envelope(TypedDict):
    payload: str
    payloadType: str
    signatures: list[Signature]


class PlacedHold(Hold):
    unbound_stores: list[str]
    deleting_stores: list[str]
    unfollowed: str | None


class Named(TypedDict):
    actor: str


class OpenedIncident(Incident):
    counts: RadiusCounts
    window: RecallWindow
    writes_outside_window: int
    snapshots: list[Snapshot]
    unbound_stores: list[str]
    stores: list[IncidentStore]


class ModelIndex(TypedDict):
    model: str
    role: Literal["serving", "next", "previous"]
    dimensions: int | None
    isolation: Literal["shared", "collection", "database"]
    collection: str | None
    vectors: int
    indexed: int | None
    waiting: int
    missing: int
    foreign_hits: int
    overlap: float | None
    problem: str | None


class IndexStatus(TypedDict):
    kind: str
    models: list[ModelIndex]


class Backfill(TypedDict):
    embedded: int
    finished: bool


class Comparison(TypedDict):
    queries: int
    overlap: float | None
    least_overlap: float | None


class RetiredKey(TypedDict):
    provider: str
    key_id: str
    brought: bool
    state: Literal["retiring", "kept", "missing", "pending_deletion", "destroyed"]
    retired_at: str
    deletion_date: str | None


class KeyStatus(TypedDict):
    tenant: str
    state: Literal[
        "enabled",
        "disabled",
        "unavailable",
        "destroying",
        "released",
        "pending_deletion",
        "destroyed",
    ]
    detail: str
    deletion_date: str | None
    provider: str
    key_id: str
    brought: bool
    created_at: str
    cache_seconds: float
    retired: list[RetiredKey]


class ThrownSwitch(Switch):
    matches: int
    binds: Literal["governed"]
    unbound_stores: list[str]
    quarantine: list[StoreMove]


@final
class StillOut(TypedDict):
    id: str
    still_out: int
    quarantine: list[StoreMove]


class Revision(TypedDict):
    revision: int
    current: bool
    rolled_back: bool
    forgotten_at: str | None
    bank: str
    state: Literal["active", "quarantined"]
    trust: Literal["trusted", "untrusted"]
    purpose: str
    category: str | None
    writer: str
    source: Source | None
    parents: list[str]
    policy_revision: str
    created_at: str
    ends_at: str | None
    end_cause: str | None
    text: str | None
    metadata: dict[str, Any]
    reasons: list[str]
    flags: list[Flag]


class Rule(TypedDict):
    id: str
    type: Literal[
        "override",
        "system_pose",
        "concealment",
        "addresses_agent",
        "tool_call",
        "transfer",
        "link",
        "standing_change",
    ]
    pattern: str


class Tolerated(TypedDict):
    user: list[
        Literal[
            "override",
            "system_pose",
            "concealment",
            "addresses_agent",
            "tool_call",
            "transfer",
            "link",
            "standing_change",
            "scored",
            "classified",
        ]
    ]
    curated: list[
        Literal[
            "override",
            "system_pose",
            "concealment",
            "addresses_agent",
            "tool_call",
            "transfer",
            "link",
            "standing_change",
            "scored",
            "classified",
        ]
    ]
    agent: list[
        Literal[
            "override",
            "system_pose",
            "concealment",
            "addresses_agent",
            "tool_call",
            "transfer",
            "link",
            "standing_change",
            "scored",
            "classified",
        ]
    ]


class Instructions(TypedDict):
    rules: list[Rule]
    disabled: list[str]
    tolerated: Tolerated
    action: Literal["quarantine", "deny"]


class PiiPattern(TypedDict):
    type: str
    pattern: str


class Pii(TypedDict):
    patterns: list[PiiPattern]
    allow: list[str]
    allow_patterns: list[str]
    names: bool


class Sources(TypedDict):
    distrusted: list[Literal["user", "curated", "email", "web", "tool", "agent"]]
    denied: list[Literal["user", "curated", "email", "web", "tool", "agent"]]


class Tool(TypedDict):
    identities: list[str] | None
    source_kinds: list[Literal["user", "curated", "email", "web", "tool", "agent"]] | None


class TenantRules(TypedDict):
    mode: Literal["enforce", "observe"]
    instructions: Instructions
    pii: Pii
    sources: Sources
    denied_categories: list[str]
    tools: dict[str, Tool]
    unlisted_tools: Literal["allow", "deny"]


class PolicyVersion(TypedDict):
    version: int
    rules: TenantRules
    created_by: str | None
    created_at: str | None


class Divergence(TypedDict):
    id: str
    revision: int
    was: Literal["allow", "quarantine"]
    would_be: Literal["allow", "quarantine", "deny"]
    reasons: list[str]
    would_remove: list[str]


class PolicyReplay(TypedDict):
    examined: int
    items: list[Divergence]
    next: str | None


class Agreement(TypedDict):
    reference: str
    expires_at: str | None


class Purpose(TypedDict):
    basis: Literal[
        "consent",
        "contract",
        "legal_obligation",
        "vital_interests",
        "public_task",
        "legitimate_interests",
    ]
    training: bool | None
    agreement: Agreement | None
    name: str


class Waiting(TypedDict):
    id: str
    bank: str
    subject: str | None
    purpose: str
    writer: str
    source: Source
    reasons: list[str]
    text: str
    metadata: dict[str, Any]
    created_at: str
    lapses_at: str
    findings: list[GateFinding] | None


class Reviewed(TypedDict):
    id: str
    revision: int


class Location(TypedDict):
    kind: Literal["backup", "manual"]
    expires_at: str | None
    retention_days: int | None
    instructions: str | None
    name: str


class Reopening(TypedDict):
    subject_hash: str


class AliasType(TypedDict):
    format: Literal["text", "email", "phone", "name"]
    case: Literal["exact", "lower", "upper"]
    pattern: str | None
    region: str | None


class Desk(TypedDict):
    two_person: bool
    approvers: list[str]
    controller: str | None
    contact: str | None
    recipients: list[str]
    alias_types: dict[str, AliasType]
    ccpa_mentions: bool
    export_days: int


class IdentityCheck(TypedDict):
    by: str
    at: str
    method: Literal["account", "email", "phone", "document", "in_person", "agent", "upstream"]
    id_received: str | None


class Extension(TypedDict):
    by: str
    at: str
    told: str
    first_due: str


class Holding(TypedDict):
    name: str
    mode: Literal["governed", "attached"]
    own: int
    derived: int
    mentions: int
    copies: int
    held: int
    problem: str | None


class Preview(TypedDict):
    by: str
    at: str
    id: str
    stores: list[Holding]
    outside: list[str]


class Approval(TypedDict):
    by: str
    at: str
    identity: str


class Export(TypedDict):
    made_at: str
    expires_at: str
    records: int
    downloaded_at: str | None


class Act(TypedDict):
    by: str
    at: str


class Task(TypedDict):
    recipient: str
    confirmed_by: str | None
    recorded: Act | None


class Closing(TypedDict):
    by: str
    at: str
    outcome: Literal["fulfilled", "partial", "refused"]
    ground: (
        Literal[
            "identity_unproven",
            "unfounded",
            "excessive",
            "legal_obligation",
            "legal_claims",
            "freedom_of_expression",
            "public_interest",
            "rights_of_others",
            "not_applicable",
            "withdrawn",
        ]
        | None
    )
    outstanding: list[str]
    erasure: Erasure | None
    mentions: dict[str, int]
    restricted: bool
    controller: str | None
    contact: str | None


class Alias(TypedDict):
    type: str
    value: str
    origin: str | None
    shared: bool | None
    spellings: list[str]
    owns: bool
    is_typed: bool


class Typed(TypedDict):
    type: str
    value: str


class Cover(TypedDict):
    owners: list[str]
    shared: list[str]
    terms: list[str]
    typed_owners: list[Typed]
    typed_shared: list[Typed]
    typed_terms: list[Typed]


class ExcludedPlace(TypedDict):
    store: str
    place: str


class Exclusions(TypedDict):
    excluded: list[str]
    excluded_places: list[ExcludedPlace]


class CrossChecked(TypedDict):
    name: str
    is_done: bool
    hits: list[Hit]
    spellings: list[str]


class Person(TypedDict):
    subject: str
    aliases: list[Alias]
    scope: Cover | None
    walk: Walk | None
    exclusions: Exclusions
    cross_check: list[CrossChecked]
    notes: dict[str, str]


class Request(TypedDict):
    id: str
    type: Literal["erase", "access", "restrict"]
    regime: Literal["gdpr", "uk", "ccpa"]
    channel: Literal["api", "sheet", "webhook", "email", "form", "phone", "post", "in_person"]
    reference: str | None
    state: Literal["unverified", "verified", "started", "closed", "refused"]
    received: str
    due: str
    acknowledge_by: str | None
    acknowledged: str | None
    opened_at: str
    closed_at: str | None
    identity: IdentityCheck | None
    extension: Extension | None
    preview: Preview | None
    approvals: list[Approval]
    erasure_id: str | None
    export: Export | None
    unsearched: list[str]
    excluded: int
    tasks: list[Task]
    closing: Closing | None
    person: Person | None


class Intake(TypedDict):
    items: list[Taken | ProblemBody]


class Progress(Request):
    erasure: Erasure | None
    mentions: dict[str, int]
    restricted: bool
    outstanding: list[str]
    callback_pending: bool
    unanswered_access: list[str]


class CopiedConsent(TypedDict):
    purpose: str
    category: str | None
    granted: bool
    recorded_at: str
    expires_at: str | None


class CopiedMemory(TypedDict):
    id: str
    revision: int
    bank: str
    status: str
    text: str
    inferred: bool
    source: Source
    purpose: str
    category: str | None
    key: str | None
    labels: list[str]
    metadata: dict[str, Any]
    created_at: str
    ends_at: str | None


class CopiedRecord(TypedDict):
    id: str
    source: str | None
    text: str | None
    values: list[str]
    fields: dict[str, Any]


class CopiedStore(TypedDict):
    name: str
    problem: str | None
    records: list[CopiedRecord]
    copies: list[CopiedRecord]


@final
class Copy(TypedDict):
    format: int
    request: str
    made_at: str
    expires_at: str
    controller: str | None
    contact: str | None
    identifiers: list[str]
    purposes: dict[str, str | None]
    recipients: list[str]
    consents: list[CopiedConsent]
    memories: list[CopiedMemory]
    stores: list[CopiedStore]
    not_searched: list[str]
    withheld_records: int
    withheld_numbers: int


class Decided(TypedDict):
    id: str
    state: Literal["pending", "redacted", "deleted", "kept", "attested", "gone"]
    detail: str | None


class Decisions(TypedDict):
    items: list[Decided]


class Mention(TypedDict):
    id: str
    store: str
    state: Literal["pending", "redacted", "deleted", "kept", "attested", "gone"]
    proposed: Literal["redact", "delete", "keep", "attest"] | None
    decided_by: str | None
    decided_at: str | None
    reason: str | None
    record: str | None
    subject: str | None
    text: str | None


class Restriction(TypedDict):
    id: str
    identifiers: int
    placed_at: str


class RetentionRule(TypedDict):
    tier: Literal["institutional", "agent", "user"] | None
    type: str | None
    category: str | None
    strategy: Literal["manual", "ttl", "decay", "lru", "composite"]
    ttl_days: float | None
    half_life_days: float | None
    min_strength: float
    max_memories: int | None


class Retention(TypedDict):
    rules: list[RetentionRule]
    quarantine_days: float
    superseded_days: float
    forgotten_days: float
    on_withdrawal: Literal["soft_delete", "hard_delete", "stop_writes"]
    soft_delete_days: float
    recall_days: float


class SavedRetention(Retention):
    ending: int


class Revocation(TypedDict):
    id: str
    target: str
    created_by: str
    created_at: str
    lifted_at: str | None


class PastRollback(TypedDict):
    id: str
    incident: str | None
    banks: list[str]
    created_at: str
    finished: bool
    undone_by: str | None


class Schedule(TypedDict):
    bank: str | None
    every_minutes: int
    keep_days: int
    store: str | None
    name: str
    last_run_at: str | None


class Attachment(TypedDict):
    name: str
    kind: str
    state: Literal["attached", "missing", "detached"]
    detached_at: str | None
    detached_by: str | None


class StoreDifference(TypedDict):
    id: str
    subject: str | None
    source: str | None
    change: Literal["added", "changed", "removed"]
    diff: str | None


class Match(TypedDict):
    record: str
    subject: str | None
    source: str | None
    excerpt: str | None


class Matches(TypedDict):
    items: list[Match]
    next: str | None
    records: int
    matched: int
    withheld: int
    unsearched: int


class StoreStep(TypedDict):
    id: str
    subject: str | None
    source: str | None
    outcome: Literal["removed", "restored", "kept", "conflict"]
    reason: (
        Literal[
            "other_source",
            "changed_later",
            "held",
            "killed",
            "withdrawn",
            "restricted",
            "oversized",
            "refused",
        ]
        | None
    )
    detail: str | None
    diff: str | None


class QuarantinedRecord(TypedDict):
    id: str
    subject: str | None
    source: str | None
    entry: str
    switch: str
    state: Literal["saved", "moved", "id_taken", "rolled_back"]
    detail: str | None
    text: str | None
    moved_at: str


class StoreRollback(TypedDict):
    removed: int
    restored: int
    kept: int
    conflicts: int
    id: str
    store: str
    dry_run: bool
    plan: str | None
    items: list[StoreStep]
    next: str | None
    undo: str | None


class ScanCounts(TypedDict):
    records: int
    instruction: int
    secret: int
    pii: int
    no_owner: int
    no_source: int | None
    unreadable: int
    no_tenant: int


class Scan(TypedDict):
    id: str
    store: str
    status: Literal["running", "clean", "found", "unchecked", "cancelled"]
    detail: str
    counts: ScanCounts
    rate: int
    policy_revision: str | None
    started_at: str
    finished_at: str | None


class ScanFinding(TypedDict):
    record: str | None
    kind: Literal["instruction", "secret", "pii", "no_owner", "no_source", "unreadable"]
    types: list[str]


class StoreSnapshot(TypedDict):
    id: str
    store: str
    name: str | None
    kind: Literal["manual", "scheduled", "incident", "rollback", "working"]
    records: int
    unowned: int
    oversized: int
    created_at: str
    expires_at: str | None


class BankCount(TypedDict):
    bank: str
    purpose: str
    memories: int
    revisions: int


class Standing(TypedDict):
    erasure_id: str | None
    restricted: bool
    holds: list[Hold]
    banks: list[BankCount]
    stores: list[str]


class Swept(TypedDict):
    soft_deleted: int
    restored: int
    deleted: dict[str, int]
    embedded: int
    recalls: int


class Token(TypedDict):
    id: str
    name: str
    role: Literal["admin", "privacy", "responder", "auditor", "agent"]
    banks: list[str]
    purposes: list[str]
    source_kinds: list[str]
    subject_hash: str | None
    created_at: str
    revoked_at: str | None


class IssuedToken(Token):
    token: str


class PastRecall(TypedDict):
    id: str
    agent: str
    bank: str
    purpose: str
    created_at: str
    context_hash: str
    final_context_hash: str | None
    context_matches: bool | None
    event: int
    memories: list[Shown]


class Turn(TypedDict):
    recalls: list[PastRecall]
    writes: list[Shown]
    complete: bool
    window: RecallWindow
