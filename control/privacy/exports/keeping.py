"""Keeps an export until it expires or its subject is erased.

Its key is a joint key (see `ledger.joint_keys`) of the subject's key and those of the owners of its
memories' parents. So it ends with any of theirs, in every backup too, and an expiry can end it
alone.
"""

from collections.abc import Iterable

from sqlalchemy import ColumnElement, delete, insert, select

from control.base.errors import Problem
from control.base.ids import new_id
from control.base.inert import sendable
from control.core.transaction import Tx
from control.privacy.exports.models import exports
from control.privacy.exports.schemas import Copy
from control.privacy.request_state.models import identifiers
from control.privacy.request_state.schemas import Export
from control.rules import spellings
from control.rules.fences import fences

KEY_PREFIX = "export:"


def keep(tx: Tx, copy: Copy, owners: list[str], sealed_under: set[int]) -> Export:
    end(tx, exports.c.request_id == copy.request, "replaced")
    if not fences.is_fenced(tx, owners[0]):  # someone who was erased gets no key again
        tx.keys.subject_key(owners[0])
    export_id = new_id("exp")
    key = tx.keys.create(KEY_PREFIX + export_id, sealed_under | tx.keys.of_subjects(owners).keys())
    sealed = key.key.seal(copy.model_dump_json().encode(), ("export", export_id))
    row = {"id": export_id, "tenant_id": tx.tenant, "request_id": copy.request, "key_id": key.id}
    tx.db.execute(insert(exports), {**row, "expires_at": copy.expires_at, "sealed": sealed})
    count = len(copy.memories) + sum(len(store.records + store.copies) for store in copy.stores)
    tx.record("export.made", id=export_id, request=copy.request, records=count)
    return Export(made_at=copy.made_at, expires_at=copy.expires_at, records=count)


def fetch(tx: Tx, request_id: str) -> Copy:
    query = select(exports).filter_by(tenant_id=tx.tenant, request_id=request_id)
    row = tx.db.execute(query.where(exports.c.expires_at > tx.now)).first()
    key = tx.keys.by_ids([row.key_id]).get(row.key_id) if row else None
    if not (row and key):
        detail = "The export has expired, or has ended with an erasure. A retry makes a new one."
        raise Problem(410, "gone", detail)
    tx.record("export.downloaded", id=row.id, request=request_id)
    return Copy.model_validate_json(key.unseal(row.sealed, ("export", row.id)))


def end_for(tx: Tx, subjects: Iterable[str], cause: str = "erased") -> None:
    hashes = map(tx.keys.subject_hash, spellings.spelt_alike(tx, subjects))
    own = select(identifiers.c.request_id).filter_by(tenant_id=tx.tenant)
    own = own.where(identifiers.c.identifier_hash.in_(hashes))
    end(tx, exports.c.request_id.in_(own), cause)


def end_quoting(tx: Tx, owner: str | None) -> None:
    """A mention was removed from one of the owner's records, and an export may still hold it."""
    end_for(tx, [sendable(owner)] if owner else [], "mention_removed")


def end(tx: Tx, which: ColumnElement[bool], cause: str) -> None:
    ended = delete(exports).filter_by(tenant_id=tx.tenant).where(which)
    for export_id, key_id in tx.db.execute(ended.returning(*exports.c["id", "key_id"])).all():
        tx.keys.shred(KEY_PREFIX + export_id, key_id)
        tx.record("export.ended", id=export_id, cause=cause)
