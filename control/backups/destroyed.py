"""Which keys are known to have been destroyed, so that an older key store brings none back."""

import json
from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import Connection, select

from audit.models import events
from control.config import LEDGER
from control.erasures.case import case_owner, needles_owner
from control.erasures.models import erasures, fences, steps
from control.keys.models import journal
from erase.verdict import UNFINISHED, State

_EVENT = "subject.key_destroyed"


class Destroyed:
    def __init__(self, tenant: str, data: Connection, journals: Iterable[Connection]) -> None:
        self._ids = set(_fenced_ids(data, tenant))
        entries = select(journal.c.facts).filter_by(tenant_id=tenant, kind="key_destroyed")
        for keys in journals:
            self._ids |= {json.loads(facts)["key_id"] for facts in keys.scalars(entries)}
        self._case_owners = _ended_case_owners(data, tenant)
        self._subject_owners = _logged_owners(data, tenant)

    def includes(self, key_id: int, owner: str, created_at: datetime) -> bool:
        # A subject who was reopened has a new key under the same name.
        ended_at = self._subject_owners.get(owner)
        is_logged = ended_at is not None and created_at <= ended_at
        return is_logged or key_id in self._ids or owner in self._case_owners


def _fenced_ids(data: Connection, tenant: str) -> Iterable[int]:
    """A fence alone is not enough: her erasure may be waiting, or held."""
    erased = select(steps.c.erasure_id).filter_by(tenant_id=tenant, store=LEDGER, step="done")
    erased = erased.where(steps.c.state.in_([State.PURGED, State.DELETED]))
    return data.scalars(select(fences.c.key_id).where(fences.c.erasure_id.in_(erased)))


def _ended_case_owners(data: Connection, tenant: str) -> set[str]:
    forgotten = erasures.c.sealed_subjects.is_(None) & erasures.c.forget_at.is_(None)
    ended = select(erasures.c.id).filter_by(tenant_id=tenant).where(forgotten)
    clean = select(steps.c.erasure_id, steps.c.store).filter_by(tenant_id=tenant)
    clean = clean.where(steps.c.state.not_in(UNFINISHED) | steps.c.erasure_id.in_(ended))
    needles = {needles_owner(*step) for step in data.execute(clean)}
    return needles | set(map(case_owner, data.scalars(ended)))


def _logged_owners(data: Connection, tenant: str) -> dict[str, datetime]:
    """The audit log remembers those whose fence has been lifted since."""
    log = select(events.c.entry).filter_by(tenant_id=tenant).order_by(events.c.seq)
    entries = data.scalars(log.execution_options(yield_per=1000))
    likely = (json.loads(entry) for entry in entries if _EVENT.encode() in entry)
    return {
        event["facts"]["owner"]: datetime.fromisoformat(event["time"])
        for event in likely
        if event["action"] == _EVENT
    }
