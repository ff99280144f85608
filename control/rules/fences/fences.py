"""A fence refuses a subject's writes and hides their memories, from the moment a case opens.

A fence on the canonical form goes up with each, and stands for the spellings that nobody has seen.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from sqlalchemy import ColumnElement, bindparam, delete, exists, insert, select

from control.base.errors import Problem
from control.base.prepared import Prepared, one_of
from control.base.rows import fetch_by
from control.core.transaction import Tx
from control.rules.fences.models import FenceRow, erasures, fences, steps
from erase.verdict import State, Status
from stores.identifiers import canonical

_FENCES = Prepared(
    select(fences)
    .filter_by(tenant_id=bindparam("tenant"))
    .where(one_of(fences.c.subject_hash, "hashes")),
    FenceRow,
)


def by_subject(tx: Tx, subjects: Iterable[str]) -> dict[str, FenceRow]:
    """For each that is fenced, its own fence, or else that of another spelling."""
    hashes = {subject: tx.keys.usual_hashes(subject) for subject in subjects}
    found = _with_hashes(tx, [each for its in hashes.values() for each in its])
    nearest = ((s, next(filter(None, map(found.get, its)), None)) for s, its in hashes.items())
    return {subject: fence for subject, fence in nearest if fence}


def around(tx: Tx, subjects: Iterable[str]) -> Sequence[FenceRow]:
    """One for each that is fenced."""
    return list(by_subject(tx, subjects).values())


def all_stand(tx: Tx, subjects: Collection[str]) -> bool:
    """An older fence was lifted alone, so it does not stand in for another spelling's here."""
    fenced = by_subject(tx, subjects)
    return fenced.keys() == set(subjects) and all(
        fence.canonical_hash or fence.subject_hash == tx.keys.subject_hash(subject)
        for subject, fence in fenced.items()
    )


def is_fenced(tx: Tx, subject: str) -> bool:
    return bool(around(tx, [subject]))


def is_fenced_key(tx: Tx, key_id: int) -> bool:
    return bool(tx.db.execute(select(fences).filter_by(key_id=key_id)).first())


def surround(key_id: ColumnElement[Any]) -> ColumnElement[bool]:
    return exists().where(fences.c.key_id == key_id)


def key_ids(tx: Tx, subjects: Collection[str]) -> set[int]:
    """The ids of a person's keys. The fence remembers them after the keys are destroyed."""
    own = _with_hashes(tx, map(tx.keys.subject_hash, subjects)).values()
    return {*tx.keys.of_subjects(subjects), *(f.key_id for f in own if f.key_id is not None)}


def put_up(tx: Tx, subject: str, erasure_id: str) -> None:
    for each in dict.fromkeys([subject, canonical(subject)]):
        identity = {"tenant_id": tx.tenant, "subject_hash": tx.keys.subject_hash(each)}
        earlier = tx.db.scalar(delete(fences).filter_by(**identity).returning(fences.c.key_id))
        key = tx.keys.find(tx.keys.subject_owner(each))
        fence = {**identity, "key_id": key.id if key else earlier, "erasure_id": erasure_id}
        fence["canonical_hash"] = tx.keys.canonical_hash(subject)
        tx.db.execute(insert(fences), fence)
        tx.keys.journal("fenced", **fence)


def lift(tx: Tx, subject: str) -> bool:
    """Lifts those of all its spellings, or none. Returns whether there was any. The next write
    starts afresh, under a new key."""
    found = _with_hashes(tx, tx.keys.usual_hashes(subject))
    if not found:
        return False
    alike = {"tenant_id": tx.tenant, "canonical_hash": tx.keys.canonical_hash(subject)}
    found |= {row.subject_hash: row for row in fetch_by(tx.db, FenceRow, **alike)}
    if any(_is_unfinished(tx, fence) for fence in found.values()):
        raise Problem(409, "erasure_unfinished", "The subject's erasure has not finished yet.")
    _take_down(tx, found)
    return True


def lift_those_of(tx: Tx, erasure_id: str) -> None:
    """For a case that has forgotten its names."""
    its = fetch_by(tx.db, FenceRow, tenant_id=tx.tenant, erasure_id=erasure_id).all()
    _take_down(tx, [fence.subject_hash for fence in its if not _is_unfinished(tx, fence)])


def take_back(tx: Tx, subject: str, erasure_id: str) -> None:
    """For an id that turned out to be someone else's too, and that the case leaves alone."""
    found = _with_hashes(tx, tx.keys.usual_hashes(subject))
    _take_down(tx, [each for each, fence in found.items() if fence.erasure_id == erasure_id])


def _take_down(tx: Tx, subject_hashes: Iterable[str]) -> None:
    for subject_hash in subject_hashes:
        tx.db.execute(delete(fences).filter_by(tenant_id=tx.tenant, subject_hash=subject_hash))
        tx.keys.journal("reopened", subject_hash=subject_hash)
        tx.record("subject.reopened", subject_hash=subject_hash)


def _is_unfinished(tx: Tx, fence: FenceRow) -> bool:
    status = tx.db.scalar(select(erasures.c.status).filter_by(id=fence.erasure_id))
    held = select(steps.c.store).filter_by(erasure_id=fence.erasure_id, state=State.HELD)
    return bool(
        status == Status.RUNNING
        or tx.db.execute(held).first()
        or tx.keys.find(tx.keys.hashed_subject_owner(fence.subject_hash))
    )


def _with_hashes(tx: Tx, hashes: Iterable[str]) -> dict[str, FenceRow]:
    rows = _FENCES.all(tx.db, {"tenant": tx.tenant, "hashes": list(hashes)})
    return {row.subject_hash: row for row in rows}
