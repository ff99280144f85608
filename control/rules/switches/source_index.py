"""Finds a tenant's sources by domain or prefix, though their ids are stored only sealed."""

from typing import NamedTuple, Self

from sqlalchemy import bindparam, func, insert, select

from control.base.db import in_batches
from control.base.prepared import Prepared
from control.core.revisions import content
from control.core.revisions.models import revisions, source_parts
from control.core.transaction import Tx
from control.rules.switches.sources import domains_of, stems_of

_SOURCES = select(source_parts.c.source_hash).filter_by(
    tenant_id=bindparam("tenant"), part=bindparam("part")
)
_KNOWN = Prepared(_SOURCES.filter_by(source_hash=bindparam("source")))
_NEW_PART = Prepared(insert(source_parts))
_ONE_OF_EACH = (
    select(func.min(revisions.c.id))
    .filter_by(tenant_id=bindparam("tenant"))
    .where(revisions.c.source_hash.in_(bindparam("sources")), ~revisions.c.emptied)
    .group_by(revisions.c.source_hash)
)
_SAMPLES = select(revisions).where(revisions.c.id.in_(_ONE_OF_EACH))


def note(tx: Tx, source_id: str, source_hash: str) -> None:
    if tx.cache.get(("source", source_hash)):
        return
    tx.cache.put(("source", source_hash), True)
    asked = {"tenant": tx.tenant, "part": _part(tx, "source_prefix", ""), "source": source_hash}
    if _KNOWN.scalar(tx.db, asked):
        return
    parts = {_part(tx, "source_prefix", stem) for stem in stems_of(source_id)}
    parts |= {_part(tx, "source_domain", domain) for domain in domains_of(source_id)}
    row = {"tenant_id": tx.tenant, "source_hash": source_hash}
    _NEW_PART.run(tx.db, *({**row, "part": part} for part in parts))


class Sought(NamedTuple):
    """A source, a domain or a prefix, without its text, which an erasure may end."""

    hash: str
    part: int | None = None  # that all its sources have. None for a single source
    length: int | None = None  # of a prefix that goes on past that part

    @classmethod
    def of(cls, tx: Tx, scope: str, target: str) -> Self:
        if scope == "source":
            return cls(tx.keys.source_hash(target))
        indexed = target if scope == "source_domain" else stems_of(target)[-1]
        length = None if indexed == target else len(target)
        return cls(tx.keys.source_hash(target), _part(tx, scope, indexed), length)


def hashes(tx: Tx, sought: Sought) -> set[str]:
    """The keyed hashes of the sources that it names."""
    if sought.part is None:
        return {sought.hash}
    found = set(tx.db.scalars(_SOURCES, {"tenant": tx.tenant, "part": sought.part}))
    if sought.length is None:
        return found
    confirmed = found & {sought.hash}
    for batch in in_batches(found, 1000):
        rows = tx.db.execute(_SAMPLES, {"tenant": tx.tenant, "sources": batch}).all()
        for row, body in content.unseal_each(rows, tx.keys):
            if tx.keys.source_hash(body.source_id[: sought.length]) == sought.hash:
                confirmed.add(row.source_hash)
    return confirmed


def _part(tx: Tx, scope: str, text: str) -> int:
    return int.from_bytes(tx.keys.index_key.digest(scope, text.encode())[:8], signed=True)
