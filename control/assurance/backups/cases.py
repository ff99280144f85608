"""Erasure cases after a restore. Of those that were done, the journal keeps the fences."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from sqlalchemy import Connection, insert, select, update

from control.assurance.backups.outcome import STAND_IN
from control.base.errors import Problem
from control.core.copies import opening
from control.core.keys.models import data_keys
from control.core.revisions import content
from control.core.revisions.models import revisions
from control.core.settings.config import LEDGER, Settings
from control.core.transaction import Tx
from control.erasures.cases import case, resuming, service
from control.rules.fences.models import erasures, fences, has_reason, steps
from erase.reasons import Why, dump
from erase.verdict import State, Status


def stand_in(tx: Tx, lost_id: str, opened_at: datetime) -> str:
    """The id of a case for a fence. Where the data lacks its own, this one claims nothing.

    It has an id of its own, so that it is like a case whose identifiers are forgotten.
    """
    erasure_id = lost_id + STAND_IN
    if found := tx.db.scalar(select(erasures.c.id).where(erasures.c.id.in_([lost_id, erasure_id]))):
        return str(found)
    row = {"id": erasure_id, "tenant_id": tx.tenant, "opened_at": opened_at, "finished_at": tx.now}
    kind = {"dry_run": False, "whole_tenant": False, "attempt": 1}
    tx.db.execute(insert(erasures).values(**row, **kind, status=Status.INCOMPLETE))
    step = {"erasure_id": erasure_id, "tenant_id": tx.tenant, "store": LEDGER, "kind": LEDGER}
    verdict = {"step": "done", "state": State.UNCHECKED, "found": 0, "remaining": 0}
    tx.db.execute(insert(steps).values(**step, **verdict, reasons=dump(Why.LOST())))
    tx.record("erasure.lost", id=lost_id, opened_at=opened_at.isoformat())
    return erasure_id


def mend(tx: Tx, keys: Connection, settings: Settings, doomed: set[int]) -> None:
    """Make the cases fit the keys that exist now, less those that this transaction destroys."""
    of_tenant = select(*data_keys.c["id", "owner"]).filter_by(tenant_id=tx.tenant)
    of_cases = of_tenant.where(data_keys.c.owner.startswith(case.case_owner("")))
    owners = {key.owner for key in keys.execute(of_cases) if key.id not in doomed}
    named = select(erasures.c.id).where(erasures.c.sealed_subjects.is_not(None))
    for erasure_id in tx.db.scalars(named.filter_by(tenant_id=tx.tenant)).all():
        if case.case_owner(erasure_id) not in owners:
            _forget(tx, erasure_id)
    with suppress(Problem):  # without the tenant's key the fence stays, and the case incomplete
        resuming.after_release(tx)
        for subject in list(_unfinished(tx, keys)):
            service.open_case(tx, settings, [subject])


def stop(tx: Tx, erasure_id: str) -> None:
    """End a case that had ended before the restore, and cannot or must not run again."""
    resuming.stop(tx, erasure_id, Why.CUT_BY_RESTORE)


def _forget(tx: Tx, erasure_id: str) -> None:
    stop(tx, erasure_id)
    forgotten = {"sealed_subjects": None, "forget_at": None}
    tx.db.execute(update(erasures).filter_by(id=erasure_id).values(forgotten))
    its_steps = update(steps).filter_by(erasure_id=erasure_id)
    tx.db.execute(its_steps.values(sealed_findings=None, sealed_needles=None))


def _unfinished(tx: Tx, keys: Connection) -> Iterator[str]:
    """Those whose case is lost though their memories are still there, which then name them."""
    lost = select(steps.c.erasure_id).filter_by(tenant_id=tx.tenant).where(has_reason(Why.LOST))
    fenced = select(fences.c.key_id).where(fences.c.erasure_id.in_(lost))
    for key_id in tx.db.scalars(fenced.where(fences.c.key_id.is_not(None))).all():
        own = select(revisions).filter_by(key_id=key_id, emptied=False).limit(1)
        has_key = keys.scalar(select(data_keys.c.id).filter_by(id=key_id)) is not None
        if has_key and (revision := tx.db.execute(own).first()):
            yield str(content.unseal(revision, tx.keys).subject)
        elif has_key and (subject := opening.subject_of(tx, key_id)):
            yield subject
