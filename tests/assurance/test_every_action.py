"""Walks every action that the audit log can have. Each outlives a restore, or need not."""

import ast
import re
from fnmatch import fnmatchcase
from pathlib import Path

import control.app.routes
from control.assurance.backups import rows
from control.assurance.backups.decisions import KINDS
from control.assurance.evidence.layout import EXPORTED
from control.base.rows import Stored

# By the kind of the journal's entry, or the journalled table, that carries it.
JOURNALLED = {
    "consent": "consent.recorded",
    "copies_dropped": "store_copies.erased store_copies.mended",
    "erasure_attested": "erasure.attested",
    "erasure_opened": "erasure.opened erasure.retried erasure.followed tenant.offboarding",
    "forgotten": "memory.forgotten",
    "held_ids": "hold.followed",
    "hold_placed": "hold.placed",
    "hold_released": "hold.released hold.ended",
    "identity_reinstated": "identity.reinstated",
    "identity_revoked": "identity.revoked",
    "incidents": "incident.opened incident.closed",
    "key_destroyed": "subject.key_destroyed ledger.erased ledger.joint_keys_destroyed",
    "ledger_emptied": "tenant.offboarded",
    "mention_removed": "memory.mention_deleted memory.mention_redacted",
    "mentions": "mention.decided mention.proposed",
    "operator_texts": "operator_text.ended",
    "place_registered": "register.saved",
    "place_removed": "register.removed",
    "policy_versions": "policy.saved",
    "purposes": "purpose.declared purpose.retracted",
    "reopened": "subject.reopened",
    "request_closed": "request.closed",
    "request_settings": "request_settings.saved",
    "requests": """request.opened request.acknowledged request.aliases_set request.approved
        request.exclusions_set request.extended request.person_forgotten request.previewed
        request.reported request.retried request.started request.task_noted request.verified
        export.downloaded""",
    "restricted": "subject.restricted subject.unrestricted",
    "retention_set": "retention.set retention.applied",
    "revisions_ended": "quarantine.rejected",
    "rolled_back": "rollback.applied rollback.advanced",
    "store_detached": "store.*",
    "store_moves": "store_quarantine.ordered",
    "store_quarantine": """store_quarantine.saved store_quarantine.moved store_quarantine.returned
        store_quarantine.discarded store_quarantine.id_taken store_quarantine.renumbered""",
    "switch_lifted": "switch.lifted switch.ended",
    "switch_thrown": "switch.thrown",
    "token_revoked": "token.revoked",
}
EXEMPT = {
    "It only reads, plans or refuses.": f"""access.denied access.unauthenticated action.checked
        blast_radius.measured identity.looked_up incident.reported index.compared memory.compared
        memory.inspected memory.recalled memory.refused memory.repeated memory.searched
        mentions.listed policy.replayed quarantine.listed recall.context_added rollback.planned
        store.searched store_quarantine.read store_rollback.planned store_snapshot.compared
        subject.looked_up trace.inspected {EXPORTED}""",
    "It adds or allows something, so losing it bares nothing.": """memory.written memory.restored
        quarantine.released switch.narrowed token.issued tenant.created export.made step.proposed
        step.seconded snapshot.taken snapshot_schedule.set store_snapshot.started
        store_snapshot.taken""",
    "Without it the look-alike is unchecked again, and is never deleted.": """erasure.excluded
        erasure.exclusions_given""",
    "It is a change in the key store itself.": """key.* key.destruction_ordered key.retired
        key.rotation_ordered signing_key.rotated signing_key.rotation_ordered admin_token.set
        export.ended erasure.identifiers_forgotten journal.gap_accepted clock.noted""",
    "It is done again, by a rule or a decision that is journalled.": """memory.swept
        memory.soft_deleted snapshot.expired erasure.ended erasure.resumed erasure.stopped
        erasure.verdict erasures.replayed recall_log.expired""",
    "It changes an attached store, which no restore touches.": """store_rollback.started
        store_rollback.applied mentions.removal_ordered""",
    "A snapshot shows nothing to an agent, and erasures reach it.": """snapshot.deleted
        snapshot_schedule.deleted store_snapshot.deleted""",
    "It reports on the data, and the next run reports anew.": """alert.raised alert.acknowledged
        audit.ordered audit.finished finding.* finding.grown finding.opened finding.reopened
        finding.resolved scan.started scan.ended webhook.abandoned webhook.delivered""",
    "It follows the config, or the index, which is rebuilt.": """roles.mapped index.cut_over
        index.dropped index.hits_dropped index.pinned index.rebuild_started""",
    "The backup has those events itself, and the archive's files are only added.": "audit.archived",
    "It is a restore's own.": """backup.restored backup.held_data_kept journal.replayed
        rollback.replayed erasure.lost""",
}
_FILE_NAMES = ("*.html", "*.zip", "*.csv", "*.txt", "*.lock", "admin.token")


def recorded_actions():
    """Each dotted name in a module that records events. An f-string's end becomes `*`."""
    for path in Path(control.__file__).parent.rglob("*.py"):
        if "console" in path.parts or not re.search(r"\.record\w*\(", text := path.read_text()):
            continue
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Call) and node.args and isinstance(node.args[0], ast.JoinedStr):
                if getattr(node.func, "attr", "") == "record":
                    yield node.args[0].values[0].value + "*"
            elif isinstance(node, ast.Constant) and isinstance(name := node.value, str):
                is_file = any(fnmatchcase(name, each) for each in _FILE_NAMES)
                if re.fullmatch(r"[a-z_]+\.[a-z_]+", name) and not is_file:
                    yield name


def test_every_audit_action_is_journalled_or_exempt_for_a_reason():
    listed = [name for names in (*JOURNALLED.values(), *EXEMPT.values()) for name in names.split()]
    assert sorted(listed) == sorted({*recorded_actions(), EXPORTED})


def test_what_is_said_to_be_journalled_is_replayed():
    marked = {each for each in Stored.metadata.tables.values() if each.info.get("journalled")}
    assert marked == set(rows.TABLES)
    assert JOURNALLED.keys() - KINDS - {each.name for each in marked} == set()
