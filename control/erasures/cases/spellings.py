"""Widens an identifier to its other spellings. Never use it for a token's scope or a recall."""

from collections.abc import Iterable

from sqlalchemy import or_, select

from control.base.rows import fetch
from control.core.keys.models import journal
from control.core.transaction import Tx
from control.erasures.cases import case
from control.rules import spellings
from control.rules.fences import fences
from control.rules.fences.models import ErasureRow, erasures
from stores.identifiers import canonical


def widened(tx: Tx, names: Iterable[str]) -> list[str]:
    """The given names, then their canonical forms, then each other spelling of the same type that
    has a key, or that the case which fences them names.

    A case may have destroyed a spelling's key and still be unfinished. Asking again must then come
    to the same names, or it would open another case.
    """
    found = spellings.spelt_alike(tx, names)
    usual = set(map(canonical, found))
    fencing = erasures.c.id.in_({fence.erasure_id for fence in fences.around(tx, found)})
    cases = fetch(tx.db, ErasureRow, select(erasures).where(fencing)).all()
    named = {name for each in cases for name in case.unseal_subjects(tx, each)}
    return found + sorted(name for name in named.difference(found) if canonical(name) in usual)


def is_still_erased(tx: Tx, name: str) -> bool:
    """Ask before opening an erasure that nobody asked for. An older fence was lifted alone, so the
    subject may be back under another spelling, which that erasure would take too."""
    if (fence := fences.by_subject(tx, [name]).get(name)) is None:
        return False
    if fence.canonical_hash or len(names := widened(tx, [name])) == 1:
        return True
    theirs = or_(*(journal.c.facts.contains(tx.keys.subject_hash(each)) for each in names))
    changes = select(journal.c.kind).filter_by(tenant_id=tx.tenant).order_by(journal.c.seq.desc())
    changes = changes.where(journal.c.kind.in_(["fenced", "reopened"]), theirs)
    with tx.keys.store.database.read() as keys:
        return bool(keys.scalar(changes.limit(1)) != "reopened")
