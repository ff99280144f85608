"""Opens requests. One that is sent again is answered with the case that it made."""

import json
from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError
from sqlalchemy import insert, select, update

from control.base.errors import Problem, describe, invalid
from control.base.ids import new_id
from control.base.rows import fetch
from control.core import journalled
from control.core.settings.config import Settings
from control.core.transaction import Tx
from control.erasures.cases import asking
from control.privacy.request_state import cases, deadlines
from control.privacy.request_state.cases import Case
from control.privacy.request_state.models import PrivacyRequestRow, requests
from control.privacy.request_state.schemas import NewRequest, Person, Record, Taken
from control.privacy.requests import aliases, steps
from control.rules.approvals import settings as desk

_REPEATED = set(Taken.model_fields) & set(Record.model_fields)


def validated(item: object) -> NewRequest | Problem:
    try:
        return NewRequest.model_validate(item)
    except ValidationError as error:
        return invalid(describe(error.errors()))


def take_one(tx: Tx, settings: Settings, asked: NewRequest, hook: str | None = None) -> Taken:
    [result] = take(tx, settings, [asked], dry_run=False)
    if isinstance(result, Problem):
        raise result
    if hook:
        unhooked = update(requests).filter_by(id=result.id, hook=None)
        journalled.execute(tx, unhooked.values(hook=hook, callback_at=requests.c.closed_at))
    return result


def take(
    tx: Tx, settings: Settings, items: Sequence[NewRequest | Problem], *, dry_run: bool
) -> list[Taken | Problem]:
    intake = _Intake(
        tx, settings, [each for each in items if isinstance(each, NewRequest)], dry_run
    )
    results: list[Taken | Problem] = []
    for each in items:
        try:
            results.append(each if isinstance(each, Problem) else intake.take(each))
        except Problem as problem:
            if problem.status >= 500:
                raise
            results.append(problem)
    intake.flush()
    return results


class _Intake:
    def __init__(self, tx: Tx, settings: Settings, coming: list[NewRequest], dry_run: bool) -> None:
        self._settings, self._types = settings, asking.id_types(settings, tx.tenant)
        self._tx, self._dry_run, self._desk = tx, dry_run, desk.current(tx)
        self._unsaved: list[dict[str, Any]] = []
        earlier = select(requests).filter_by(tenant_id=tx.tenant)
        earlier = earlier.where(requests.c.fingerprint.in_(map(self._fingerprint, coming)))
        self._known = {
            row.fingerprint: (cases.record_of(tx, row), row.aliases_hash)
            for row in fetch(tx.db, PrivacyRequestRow, earlier)
        }

    def take(self, asked: NewRequest) -> Taken:
        spelt = aliases.spell(self._desk, asked.aliases, self._types)
        person = Person(subject=asked.subject, aliases=spelt)
        fingerprint, aliases_hash = self._fingerprint(asked), self._aliases_hash(asked)
        known = self._known.get(fingerprint)
        if not known:
            aliases.require_one_meaning(self._tx, self._settings, person)
        record = known[0] if known else self._draft(asked)
        said = (asked.regime, asked.received or record.received, aliases_hash)
        if known and said != (record.regime, record.received, known[1]):
            detail = f"Request {record.id} has this reference, and another regime, date or aliases."
            raise Problem(409, "request_differs", detail)
        if asked.identity and record.state == "refused" and not record.identity:
            detail = f"Request {record.id} was refused unverified. Give this one a new reference."
            raise Problem(409, "request_closed", detail)
        if asked.identity:
            steps.require_plausible(self._tx, record, asked.identity.id_received, "id_received")
        if not (known or self._dry_run):
            self._open(record, person, fingerprint, aliases_hash)
        if asked.identity and record.state == "unverified" and not self._dry_run:
            self.flush()
            record = steps.check_identity(self._tx, self._settings, record.id, asked.identity)
        self._known[fingerprint] = record, aliases_hash
        answer = {name: getattr(record, name) for name in _REPEATED}
        if self._dry_run and record.opened_at == self._tx.now:
            answer["id"] = None
        return Taken(**answer, subject=asked.subject, created=not known)

    def flush(self) -> None:
        if self._unsaved:
            journalled.execute(self._tx, insert(requests), self._unsaved)
            self._unsaved = []

    def _draft(self, asked: NewRequest) -> Record:
        received = asked.received or self._tx.now.date()
        return Record(
            id=new_id("req"),
            type=asked.type,
            regime=asked.regime,
            channel=asked.channel,
            reference=asked.reference,
            received=received,
            due=deadlines.due(asked.regime, received),
            acknowledge_by=deadlines.acknowledge_by(asked.regime, received),
            opened_at=self._tx.now,
        )

    def _open(self, record: Record, person: Person, fingerprint: bytes, named: bytes) -> None:
        tx = self._tx
        key = tx.keys.create(cases.KEY_PREFIX + record.id)
        subject_hash = tx.keys.subject_hash(person.subject)
        self._unsaved.append(
            {
                **cases.columns(tx, Case(record, person, key.key)),
                "id": record.id,
                "tenant_id": tx.tenant,
                "subject_hash": subject_hash,
                "fingerprint": fingerprint,
                "aliases_hash": named,
                "key_id": key.id,
                "callback_failures": 0,
            }
        )
        shown = {"id", "type", "regime", "channel", "received", "due"}
        facts = record.model_dump(mode="json", include=shown)
        tx.record("request.opened", **facts, subject_hash=subject_hash)

    def _fingerprint(self, asked: NewRequest) -> bytes:
        """It holds the subject, so that nobody can take up another person's reference."""
        which: object = asked.reference
        if which is None:
            received = asked.received or self._tx.now.date()
            which = [asked.regime, received.isoformat(), self._aliases_hash(asked).hex()]
        return self._digest("request", [asked.subject, asked.type, which])

    def _aliases_hash(self, asked: NewRequest) -> bytes:
        named = {(each.type, each.value, str(each.shared)) for each in asked.aliases}
        return self._digest("aliases", sorted(named)) if named else b""

    def _digest(self, use: str, value: object) -> bytes:
        return self._tx.keys.index_key.digest(use, json.dumps(value).encode())
