"""Puts back the erasures and offboardings that a restore has lost before they were done.

The journal has each case's identifiers, sealed under the case's own key, so this needs no tenant
key. What the case had found is lost, and it starts again from its find step.
"""

from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import Connection, insert, select, update

from control.base.rows import fetch_by
from control.core.keys.models import JournalEntryRow, data_keys
from control.core.settings.config import Settings
from control.core.transaction import Tx
from control.erasures.cases import case, resuming, service
from control.rules.attachments import service as attachments
from control.rules.fences.models import ErasureRow, erasures, steps
from erase.reasons import Why, dump
from erase.verdict import State, Status


class LostCases:
    def __init__(
        self, tx: Tx, keys: Connection, settings: Settings, endings: Iterable[dict[str, Any]]
    ) -> None:
        self._tx, self._keys, self._settings = tx, keys, settings
        self._last_ending = {ending["id"]: ending for ending in endings}
        self._put_back: set[str] = set()

    def put_back(self, entry: JournalEntryRow, opening: dict[str, Any]) -> None:
        tx, erasure_id, attempt = self._tx, opening["id"], opening["attempt"]
        ending, known = self._last_ending.get(erasure_id), self._row(erasure_id)
        sealed = bytes.fromhex(opening["sealed"])
        if known and known.sealed_subjects and known.attempt <= attempt:
            # The links have given it more ids since, perhaps from rows that are gone now.
            tx.db.execute(update(erasures).filter_by(id=erasure_id).values(sealed_subjects=sealed))
        is_done = ending and ending["done"] and ending["attempt"] >= attempt
        # An offboarding is not done until it has destroyed the tenant's keys, its own among them.
        if (is_done and not opening["whole_tenant"]) or not self._has_key(erasure_id):
            return
        if known and known.attempt >= attempt:
            return
        self._put_back.add(erasure_id)
        running = {"status": Status.RUNNING, "finished_at": None, "forget_at": None}
        values = {**running, "attempt": attempt, "sealed_subjects": sealed}
        if known:
            tx.db.execute(update(erasures).filter_by(id=erasure_id).values(values))
        else:
            row = {"id": erasure_id, "tenant_id": tx.tenant, "opened_at": entry.at}
            kind = {"dry_run": False, "whole_tenant": opening["whole_tenant"]}
            tx.db.execute(insert(erasures).values(**row, **kind, **values))
            action = "tenant.offboarding" if opening["whole_tenant"] else "erasure.opened"
            tx.record(action, id=erasure_id, opened_at=entry.at.isoformat(), replayed=True)
        service.freeze_stores(tx, self._settings, erasure_id, opening["stores"])
        resuming.resume(tx, fetch_by(tx.db, ErasureRow, id=erasure_id).one(), "restore")

    def heed_endings(self) -> None:
        """A case must not claim more, for having lost what it knew, than its last receipt did."""
        for erasure_id, ending in self._last_ending.items():
            known = self._row(erasure_id)
            if known and (erasure_id in self._put_back or _is_behind(known, ending)):
                self._heed(known, ending)

    def _heed(self, known: ErasureRow, ending: dict[str, Any]) -> None:
        this = update(erasures).filter_by(id=known.id)
        attached = {*self._settings.stores, *attachments.missing_attached(self._tx, self._settings)}
        if known.status == Status.RUNNING and known.attempt <= ending["attempt"]:
            self._tx.db.execute(this.values(attempt=ending["attempt"] + 1))  # for its next receipt
            if known.whole_tenant and ending["status"] == Status.INCOMPLETE:
                # It was waiting for an admin, and no switch stops writes to these stores.
                self._settle(known.id, attached, State.UNCHECKED, Why.ASK_AGAIN)
            if known.whole_tenant and resuming.is_called_off(self._tx, known.id):
                resuming.stop(self._tx, known.id, Why.CALLED_OFF)
        if remaining := attached.intersection(ending["remaining"]):
            self._settle(known.id, remaining, State.REMAINING, Why.REMAINED_BEFORE_RESTORE)
            ended = this.where(erasures.c.status != Status.RUNNING)
            if self._tx.db.execute(ended.values(status=Status.INCOMPLETE)).rowcount:
                self._tx.record("erasure.stopped", id=known.id, status=Status.INCOMPLETE)

    def _settle(self, erasure_id: str, stores: Collection[str], state: State, why: Why) -> None:
        these = update(steps).filter_by(erasure_id=erasure_id).where(steps.c.store.in_(stores))
        self._tx.db.execute(these.values(step="done", state=state, reasons=dump(why())))

    def _row(self, erasure_id: str) -> ErasureRow | None:
        return fetch_by(self._tx.db, ErasureRow, id=erasure_id).first()

    def _has_key(self, erasure_id: str) -> bool:
        its_key = {"tenant_id": self._tx.tenant, "owner": case.case_owner(erasure_id)}
        return self._keys.scalar(select(data_keys.c.id).filter_by(**its_key)) is not None


def _is_behind(known: ErasureRow, ending: dict[str, Any]) -> bool:
    receipts = known.attempt - (known.status == Status.RUNNING)
    return bool(receipts < ending["attempt"])
