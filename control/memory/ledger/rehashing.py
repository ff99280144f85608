"""Gives restored revisions the terms and hashes that their backup left out."""

from sqlalchemy import delete, select

from control.base.db import in_batches
from control.base.rows import fetch
from control.core.keys.keyring import OwnedKey
from control.core.revisions import content
from control.core.revisions.models import RevisionRow, revisions, terms
from control.core.transaction import SYSTEM, Tx
from control.core.warden import Warden
from control.memory.ledger import fingerprints, history, term_index

_JOINT = select(revisions).where(revisions.c.joint_key_id.is_not(None), ~revisions.c.emptied)
_AT_ONCE = 200


def catch_up(warden: Warden, tenant: str) -> None:
    """After a restore that could not, since the tenant's key did not open."""
    with warden.read(tenant) as tx:
        batches = waiting(tx)
    for memory_ids in batches:
        with warden.write(tenant, SYSTEM) as tx:
            rehash(tx, memory_ids)


def waiting(tx: Tx) -> list[list[str]]:
    """The memories' ids, in batches."""
    bare = _JOINT.filter_by(tenant_id=tx.tenant, fingerprint=b"")
    ids = tx.db.scalars(bare.with_only_columns(revisions.c.memory_id).distinct())
    return list(in_batches(ids.all(), _AT_ONCE))


def rehash(tx: Tx, memory_ids: list[str]) -> None:
    rows = fetch(tx.db, RevisionRow, _JOINT.where(revisions.c.memory_id.in_(memory_ids))).all()
    tx.db.execute(delete(terms).where(terms.c.revision_id.in_([row.id for row in rows])))
    owners = tx.keys.by_ids(row.key_id for row in rows)
    for row, body in content.unseal_each(rows, tx.keys):
        owner = OwnedKey(row.key_id, owners[row.key_id])
        kind = [row.bank, row.purpose, row.category, row.memory_type, row.external]
        # A turn's id is kept only as a hash, so the first fingerprint is lost. A repeat of the
        # write then becomes a merged copy, and a release still matches the write that waited.
        origin = [row.source_kind, row.source_hash, row.writer, row.trace_hash]
        said = fingerprints.said(body.text, body.key, body.metadata, body.labels, kind)
        fingerprint = fingerprints.fingerprint(owner.key, said, origin)
        content_hash = fingerprints.content_hash(owner.key, said)
        history.change(tx, [row.id], fingerprint=fingerprint, content_hash=content_hash)
        indexed = term_index.terms_of(body, searchable=not row.external)
        term_index.add(tx, owner, row.bank, row.id, indexed.terms)
