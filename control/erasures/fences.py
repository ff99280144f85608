"""A fence refuses a subject's writes and hides her memories, from the moment a case opens."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Row, bindparam, delete, exists, insert, select

from control.erasures.models import erasures, fences, steps
from control.errors import Problem
from control.prepared import Prepared, one_of
from control.transaction import Tx
from erase.verdict import State, Status

_FENCES = Prepared(
    select(fences)
    .filter_by(tenant_id=bindparam("tenant"))
    .where(one_of(fences.c.subject_hash, "hashes"))
)


def around(tx: Tx, subjects: Iterable[str]) -> Sequence[Row[Any]]:
    hashes = [tx.keys.subject_hash(subject) for subject in subjects]
    return _FENCES.all(tx.db, {"tenant": tx.tenant, "hashes": hashes})


def is_fenced(tx: Tx, subject: str) -> bool:
    return bool(around(tx, [subject]))


def is_fenced_key(tx: Tx, key_id: int) -> bool:
    return bool(tx.db.execute(select(fences).filter_by(key_id=key_id)).first())


def surround(key_id: ColumnElement[Any]) -> ColumnElement[bool]:
    return exists().where(fences.c.key_id == key_id)


def key_ids(tx: Tx, subjects: Collection[str]) -> set[int]:
    """The ids of a person's keys. The fence remembers them after the keys are destroyed."""
    fenced = {fence.key_id for fence in around(tx, subjects)}
    return tx.keys.of_subjects(subjects).keys() | (fenced - {None})


def put_up(tx: Tx, subject: str, erasure_id: str) -> None:
    identity = {"tenant_id": tx.tenant, "subject_hash": tx.keys.subject_hash(subject)}
    earlier_key_id = tx.db.scalar(delete(fences).filter_by(**identity).returning(fences.c.key_id))
    key = tx.keys.find(tx.keys.subject_owner(subject))
    fence = {**identity, "key_id": key.id if key else earlier_key_id, "erasure_id": erasure_id}
    tx.db.execute(insert(fences), fence)
    tx.keys.journal("fenced", **fence)


def lift(tx: Tx, subject: str) -> bool:
    """Returns whether there was a fence. Her next write starts afresh, under a new key."""
    found = around(tx, [subject])
    if not found:
        return False
    [fence] = found
    subject_hash = fence.subject_hash
    status = tx.db.scalar(select(erasures.c.status).filter_by(id=fence.erasure_id))
    held = select(steps.c.store).filter_by(erasure_id=fence.erasure_id, state=State.HELD)
    if (
        status == Status.RUNNING
        or tx.db.execute(held).first()
        or tx.keys.find(tx.keys.subject_owner(subject))
    ):
        raise Problem(409, "erasure_unfinished", "The subject's erasure has not finished yet.")
    tx.db.execute(delete(fences).filter_by(tenant_id=tx.tenant, subject_hash=subject_hash))
    tx.keys.journal("reopened", subject_hash=subject_hash)
    tx.record("subject.reopened", subject_hash=subject_hash)
    return True
