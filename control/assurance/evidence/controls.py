"""The histories in a pack, and the rules that each bears on. None of this claims compliance."""

from typing import NamedTuple

from control.assurance.evidence.layout import ERASURES, Query

_REVIEWED = ("quarantine.released", "quarantine.rejected")
_UNDONE = ("rollback.applied", "store_rollback.applied", "store_quarantine.")

HISTORIES = {
    "policies.csv": Query(
        actions=(
            "policy.saved",
            "purpose.",
            "retention.",
            "register.",
            "snapshot_schedule.",
            "request_settings.",
        ),
        earlier=True,
    ),
    "keys.csv": Query(actions=("tenant.created", "key.", "signing_key."), earlier=True),
    "grants.csv": Query(actions=("consent.", "subject.reopened"), earlier=True),
    "roles.csv": Query(
        actions=("token.", "admin_token.", "roles.", "identity.revoked", "identity.reinstated"),
        earlier=True,
    ),
    "holds.csv": Query(
        actions=("hold.", "subject.restricted", "subject.unrestricted"), earlier=True
    ),
    "deletions.csv": Query(
        actions=("memory.forgotten", "memory.swept", "memory.soft_deleted", "memory.mention_")
    ),
    "requests.csv": Query(actions=("request.", "export.", "mention.", "mentions.")),
    "incidents.csv": Query(actions=("alert.", "incident.", "switch.", *_UNDONE, *_REVIEWED)),
    "audits.csv": Query(actions=("audit.", "finding.")),
}


class Control(NamedTuple):
    rule: str
    about: str
    files: str
    actions: tuple[str, ...]
    not_shown: str


CONTROLS = (
    Control(
        "GDPR Art. 5(1)(b), 6",
        "Purposes and their legal basis",
        "policies.csv",
        ("purpose.",),
        "That a declared basis is valid",
    ),
    Control(
        "GDPR Art. 5(1)(e)",
        "Storage limitation",
        "policies.csv, deletions.csv",
        ("retention.", "memory.swept", "memory.soft_deleted", "recall_log.expired"),
        "That the periods are justified, or kept to in attached stores",
    ),
    Control(
        "GDPR Art. 7",
        "Consent and its withdrawal",
        "grants.csv",
        ("consent.",),
        "What the person was told, or that the choice was free",
    ),
    Control(
        "GDPR Art. 12, 15",
        "Answering requests, and access",
        "requests.csv",
        ("request.", "export."),
        "Requests that were never entered",
    ),
    Control(
        "GDPR Art. 17",
        "Erasure",
        f"{ERASURES}, erasure-stores.csv, receipts/",
        ("erasure.", "store.attached", "store.detached"),
        "Copies in places that are neither attached nor in the register",
    ),
    Control(
        "GDPR Art. 17(3), 18",
        "Exemptions from erasure, and restriction",
        "holds.csv",
        ("hold.", "subject.restricted", "subject.unrestricted"),
        "That a hold's ground is lawful",
    ),
    Control(
        "GDPR Art. 19",
        "Telling recipients",
        "erasure-stores.csv, requests.csv",
        ("erasure.attested", "request.task_"),
        "That a recipient acted",
    ),
    Control(
        "GDPR Art. 32(1)(a)",
        "Encryption and its keys",
        "keys.csv",
        ("key.", "signing_key."),
        "Changes made at the KMS itself, or the encryption of attached stores",
    ),
    Control(
        "GDPR Art. 32(1)(b), 32(4)",
        "Who may reach the data",
        "roles.csv, log.jsonl",
        ("token.", "admin_token.", "roles.", "identity.", "access."),
        "Who is in an identity provider's groups, or direct access to a store",
    ),
    Control(
        "GDPR Art. 32(1)(d)",
        "Regular testing",
        "audits.csv",
        ("audit.", "finding."),
        "Testing of anything outside memwarden",
    ),
    Control(
        "GDPR Art. 33(5)",
        "Documenting breaches",
        "incidents.csv",
        ("incident.",),
        "Whether an incident was a breach, or was notified",
    ),
    Control(
        "OWASP ASI06",
        "Memory poisoning: screening writes and keeping their origin",
        "policies.csv, incidents.csv, log.jsonl",
        ("policy.saved", "memory.written", "memory.refused", *_REVIEWED),
        "That no poison got in: rewording defeats any detector",
    ),
    Control(
        "OWASP ASI06",
        "Memory poisoning: noticing, containing and undoing it",
        "incidents.csv, log.jsonl",
        ("alert.", "switch.", "snapshot.", "store_snapshot.taken", *_UNDONE),
        "Reads and writes that did not pass through memwarden",
    ),
)
