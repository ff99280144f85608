"""Every table that holds personal data, and what becomes of it when its subject is erased.

Erasure, offboarding, export and restore all go through `HOLDERS`. A test fails if a table that has
a key, a subject's hash or sealed content is neither one of theirs nor in `EXEMPT`.

An erased subject stays erased for three reasons:

1. Each holder deletes the subject's rows, and then the subject's key is destroyed. Whatever it
   sealed is unreadable from then on, in every backup too (`erasures.governed.ledger`).
2. A fence refuses a new key for the subject, so no late write, retry or snapshot can store
   anything (`rules.fences`). A rollback can put back only the rows that are still there.
3. Fences and destroyed keys are in the key store's journal, which every process replays before it
   serves. A holder then deletes the rows that a restore brought back (`assurance.backups`).
"""

from abc import abstractmethod
from collections.abc import Collection

from sqlalchemy import Select, delete, select

from control.base.db import in_batches
from control.core.copies.models import COPIES
from control.core.holder import Holder, Owners, Part
from control.core.revisions.models import memories, revisions, terms, vectors
from control.core.transaction import Tx
from control.memory.ledger import disposal, erasing
from control.memory.ledger.recall_models import recalls
from control.memory.recall import log as recall_log
from control.privacy import operator_text
from control.privacy.exports import keeping
from control.privacy.exports.draft import Draft, add_consents, add_copies, add_memories
from control.privacy.exports.models import exports
from control.privacy.mentions.models import mentions
from control.privacy.request_state.models import identifiers, requests
from control.recovery.scans.models import findings, marks, scans
from control.recovery.store_snapshots import erasing as copies
from control.rules.approvals.models import request_settings
from control.rules.holds import service as holds
from control.rules.operator_text.models import operator_texts
from control.rules.purposes.models import consents
from control.rules.restrictions.models import restrictions
from stores.contract import Record


class Exporting(Holder):
    @abstractmethod
    def export(self, tx: Tx, draft: Draft) -> None:
        """For an access request."""


class RecallLog(Exporting):
    tables = (recalls,)

    def delete(self, tx: Tx, owners: Owners) -> None:
        recall_log.forget_person(tx, map(tx.keys.subject_hash, owners.names))

    def delete_tenant(self, tx: Tx) -> None:
        """Its hashes end with the tenant's key, and its rows with their retention."""

    def export(self, tx: Tx, draft: Draft) -> None:
        """It only says which agent was served which of the exported memories."""


class Exports(Exporting):
    tables = (exports,)

    def delete(self, tx: Tx, owners: Owners) -> None:
        if owners.names:
            keeping.end_for(tx, owners.names)

    def export(self, tx: Tx, draft: Draft) -> None:
        """An earlier export is a copy of what the others add."""


class Requests(Exporting):
    tables = (mentions, identifiers, restrictions, requests, request_settings)

    def delete(self, tx: Tx, owners: Owners) -> None:
        """A request is the record of its erasure. It names the subject under a key of its own,
        which `requests.forgetting` destroys after the re-check window. Its keyed hashes stay until
        the tenant is offboarded."""

    def export(self, tx: Tx, draft: Draft) -> None:
        """The subject gets each request's own letter."""


class OperatorTexts(Exporting):
    tables = (operator_texts,)

    def delete(self, tx: Tx, owners: Owners) -> None:
        if owners.names:
            operator_text.end_about(tx, owners.names)

    def delete_tenant(self, tx: Tx) -> None:
        """They end with the tenant's key. Until then they say why its switches are on."""

    def export(self, tx: Tx, draft: Draft) -> None:
        """They may tell of an investigation, so it is for an officer to hand them out."""


class Scans(Exporting):
    tables = (marks, findings, scans)
    owned = (findings,)

    def delete(self, tx: Tx, owners: Owners) -> None:
        for ids in in_batches(owners.key_ids):
            tx.db.execute(delete(findings).where(findings.c.key_id.in_(ids)))

    def export(self, tx: Tx, draft: Draft) -> None:
        """A finding only points to a record, which is exported from its store."""


class Ledger(Exporting):
    tables = (terms, vectors, revisions, memories, consents)
    owned = (revisions, consents)

    def delete(self, tx: Tx, owners: Owners) -> None:
        erasing.delete_rows(tx, owners.key_ids)

    def parts(self, tx: Tx, owners: Owners) -> list[Part]:
        return erasing.parts(tx, owners.key_ids)

    def delete_tenant(self, tx: Tx) -> None:
        """Each row has an owner, so `delete` has left only what a hold covers."""

    def delete_keyless(self, tx: Tx, key_ids: Collection[int]) -> None:
        disposal.empty(tx, erasing.under(tx, key_ids))
        erasing.delete_rows(tx, key_ids)  # a hold still keeps what derives from them

    def needed_keys(self) -> list[Select[int]]:
        sealing = (select(each) for each in revisions.c["key_id", "joint_key_id"])
        return [*(each.filter_by(emptied=False) for each in sealing), select(consents.c.key_id)]

    def find(self, tx: Tx, owners: Owners) -> list[Record]:
        return erasing.records(tx, owners.key_ids)

    def still_there(self, tx: Tx, saved_ids: Collection[str]) -> set[str]:
        return erasing.still_there(tx, saved_ids)

    def has_held(self, tx: Tx, key_ids: Collection[int]) -> bool:
        held = select(revisions.c.id).filter_by(emptied=False).where(holds.covers_revision(tx))
        batches = in_batches(erasing.under(tx, key_ids))
        return any(tx.db.scalar(held.where(revisions.c.id.in_(ids)).limit(1)) for ids in batches)

    def export(self, tx: Tx, draft: Draft) -> None:
        add_memories(tx, draft)
        add_consents(tx, draft)


class Copies(Exporting):
    """Records of attached stores, in snapshots and in quarantine."""

    tables = owned = COPIES

    def delete(self, tx: Tx, owners: Owners) -> None:
        copies.delete_rows(tx, owners.key_ids, owners.rows)

    def parts(self, tx: Tx, owners: Owners) -> list[Part]:
        return copies.parts(tx, owners.key_ids)

    def delete_tenant(self, tx: Tx) -> None:
        """As in the ledger."""

    def delete_keyless(self, tx: Tx, key_ids: Collection[int]) -> None:
        copies.delete_rows(tx, key_ids, even_if_held=True)

    def needed_keys(self) -> list[Select[int]]:
        return [select(table.c.key_id) for table in COPIES]

    def find(self, tx: Tx, owners: Owners) -> list[Record]:
        return copies.records(tx, owners.key_ids, owners.rows)

    def still_there(self, tx: Tx, saved_ids: Collection[str]) -> set[str]:
        return copies.still_there(tx, saved_ids)

    def has_held(self, tx: Tx, key_ids: Collection[int]) -> bool:
        return copies.are_held(tx, key_ids)

    def export(self, tx: Tx, draft: Draft) -> None:
        add_copies(tx, draft)


# In the order of deletion. An export refers to its request.
HOLDERS = (RecallLog(), Exports(), Requests(), OperatorTexts(), Scans(), Ledger(), Copies())

_OF_A_CASE = (
    "The record of an erasure. A case's own key seals the subject, and ends with the window."
)
_ITEM = "Keyed hashes of what it is on. What was typed into it is in `operator_texts`."
_HASHES = "Ids and keyed hashes of sources or calls, with no subject."
EXEMPT = {
    "erasures": _OF_A_CASE,
    "erasure_steps": _OF_A_CASE,
    "exclusions": "Keyed hashes, so that a look-alike is never taken for the subject again.",
    "fences": "The keyed hash that keeps an erased subject out.",
    "tokens": "The keyed hash of the one subject that a token is confined to.",
    "index_outbox": "Ids of vectors that are yet to be added to the index or removed from it.",
    "holds": _ITEM,
    "held_ids": "Keyed hashes of the ids that a hold covers through links. They go at its release.",
    "switches": _ITEM,
    "incidents": _ITEM,
    "policy_versions": "The tenant's rules, which an erasure must not loosen.",
    "store_plans": "The source that a rollback is to undo. It lasts a day, and no backup has it.",
    "source_parts": _HASHES,
    "departed": _HASHES,
    "retries": _HASHES,
}
