"""What memwarden itself holds of a subject, gathered for an export."""

from collections.abc import Collection
from dataclasses import dataclass, field

from sqlalchemy import select

from control.base.rows import columns_of, fetch
from control.core.copies import opening
from control.core.copies.models import COPIES
from control.core.copies.opening import Listed
from control.core.revisions import content
from control.core.revisions.models import RevisionRow, lineage, revisions
from control.core.transaction import Tx
from control.memory.ledger import visibility
from control.memory.schemas.memories import Source
from control.privacy.exports.schemas import CopiedConsent, CopiedMemory
from control.recovery.taint.showing import status_of
from control.rules.purposes.models import consents
from stores.contract import Image


@dataclass
class Draft:
    key_ids: Collection[int]  # the subject's
    memories: list[CopiedMemory] = field(default_factory=list)
    consents: list[CopiedConsent] = field(default_factory=list)
    copies: dict[str, list[Image]] = field(default_factory=dict)  # by store
    sealed_under: set[int] = field(default_factory=set)  # the keys of the memories


def add_memories(tx: Tx, draft: Draft) -> None:
    """Every revision that can still be read, whether or not an agent could recall it."""
    theirs = revisions.c.key_id.in_(draft.key_ids)
    query = select(revisions).filter_by(emptied=False).where(theirs).order_by(revisions.c.id)
    children = select(lineage.c.revision_id).where(lineage.c.revision_id == revisions.c.id, theirs)
    derived = set(tx.db.scalars(children))
    rows = fetch(tx.db, RevisionRow, query).all()
    visible = visibility.for_their_own_purposes(tx, rows)
    draft.memories += [
        CopiedMemory(
            **{name: getattr(row, name) for name in ("bank", "purpose", "category", "ends_at")},
            id=row.memory_id,
            revision=row.number,
            status=status_of(tx, row, is_visible=row.id in visible),
            text=body.text,
            inferred=row.source_kind == "agent" or row.id in derived,
            source=Source(kind=row.source_kind, id=body.source_id),
            key=None if body.blame else body.key,
            labels=list(body.labels),
            metadata={"path": body.key} if body.blame else body.metadata,
            created_at=row.created_at,
        )
        for row, body in content.unseal_each(rows, tx.keys)
    ]
    draft.sealed_under.update(map(content.sealing_key_id, rows))


def add_consents(tx: Tx, draft: Draft) -> None:
    given = select(consents).where(consents.c.key_id.in_(draft.key_ids))
    rows = tx.db.execute(given.order_by(consents.c.position))
    draft.consents += (CopiedConsent(**row._mapping) for row in rows)


def add_copies(tx: Tx, draft: Draft) -> None:
    for table in COPIES:
        theirs = select(*columns_of(table, Listed)).where(table.c.key_id.in_(draft.key_ids))
        rows = fetch(tx.db, Listed, theirs.order_by(table.c.id)).all()
        images = opening.open_each(tx, table, rows)
        for row in rows:
            draft.copies.setdefault(row.store, []).append(images[row.id])
