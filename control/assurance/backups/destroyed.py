"""Which keys are known to have been destroyed, so that an older key store brings none back."""

import json
from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import Connection, select

from control.core.audit_log import staying
from control.core.keys.models import journal
from control.core.settings.config import LEDGER
from control.erasures.cases.case import case_owner, needles_owner
from control.rules.fences.models import erasures, fences, steps
from control.rules.operator_text.models import operator_texts
from erase.verdict import UNFINISHED, State

_OF_SUBJECT, _OF_TENANT = "subject.key_destroyed", "key.removed"


class Destroyed:
    def __init__(self, tenant: str, data: Connection, journals: Iterable[Connection]) -> None:
        self.ids = set(_fenced_ids(data, tenant))
        ended = select(operator_texts.c.key_id).filter_by(tenant_id=tenant, sealed=None)
        self.ids.update(data.scalars(ended))
        entries = select(journal.c.facts).filter_by(tenant_id=tenant, kind="key_destroyed")
        for keys in journals:
            self.ids |= {json.loads(facts)["key_id"] for facts in keys.scalars(entries)}
        self._case_owners = _ended_case_owners(data, tenant)
        # The audit log also remembers those whose fence has been lifted since.
        self._subject_owners: dict[str, datetime] = {}
        self.whole_tenant = False
        for event in staying.every(data, tenant, _OF_SUBJECT, _OF_TENANT):
            self.whole_tenant |= event["action"] == _OF_TENANT
            if event["action"] == _OF_SUBJECT:
                time = datetime.fromisoformat(event["time"])
                self._subject_owners[event["facts"]["owner"]] = time

    def includes(self, key_id: int, owner: str, created_at: datetime) -> bool:
        # A subject who was reopened has a new key under the same name.
        ended_at = self._subject_owners.get(owner)
        is_logged = ended_at is not None and created_at <= ended_at
        return is_logged or key_id in self.ids or owner in self._case_owners


def _fenced_ids(data: Connection, tenant: str) -> Iterable[int]:
    """A fence alone is not enough: the subject's erasure may be waiting, or held."""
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
