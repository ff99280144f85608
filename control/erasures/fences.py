"""A fence refuses a subject's writes and hides her memories, from the moment a case opens."""

from sqlalchemy import bindparam, delete, insert, select

from control.erasures.models import erasures, fences
from control.errors import Problem
from control.transaction import Tx
from erase.verdict import Status

_FENCE = select(fences).filter_by(tenant_id=bindparam("tenant_id"), subject_hash=bindparam("hash"))


def is_fenced(tx: Tx, subject: str) -> bool:
    parameters = {"tenant_id": tx.tenant, "hash": tx.keys.subject_hash(subject)}
    return tx.db.execute(_FENCE, parameters).first() is not None


def cases_of(tx: Tx, subjects: list[str]) -> list[str]:
    """The ids of the erasures that fenced these subjects."""
    hashes = [tx.keys.subject_hash(subject) for subject in subjects]
    query = select(fences.c.erasure_id).filter_by(tenant_id=tx.tenant)
    return list(tx.db.scalars(query.where(fences.c.subject_hash.in_(hashes))))


def put_up(tx: Tx, subject: str, erasure_id: str) -> None:
    identity = {"tenant_id": tx.tenant, "subject_hash": tx.keys.subject_hash(subject)}
    earlier_key_id = tx.db.scalar(delete(fences).filter_by(**identity).returning(fences.c.key_id))
    key = tx.keys.find(tx.keys.subject_owner(subject))
    fence = {**identity, "key_id": key.id if key else earlier_key_id, "erasure_id": erasure_id}
    tx.db.execute(insert(fences), fence)
    tx.keys.journal("fenced", **fence)


def lift(tx: Tx, subject: str) -> bool:
    """Returns whether there was a fence. Her next write starts afresh, under a new key."""
    subject_hash = tx.keys.subject_hash(subject)
    fence = tx.db.execute(_FENCE, {"tenant_id": tx.tenant, "hash": subject_hash}).first()
    if fence is None:
        return False
    status = tx.db.scalar(select(erasures.c.status).filter_by(id=fence.erasure_id))
    if status == Status.RUNNING or tx.keys.find(tx.keys.subject_owner(subject)):
        raise Problem(409, "erasure_unfinished", "The subject's erasure has not finished yet.")
    tx.db.execute(delete(fences).filter_by(tenant_id=tx.tenant, subject_hash=subject_hash))
    tx.keys.journal("reopened", subject_hash=subject_hash)
    tx.record("subject.reopened", subject_hash=subject_hash)
    return True
