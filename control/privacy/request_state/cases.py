"""Loads and saves requests.

A request's record is sealed under the tenant's key, and stays. Whom it is about is sealed under a
key of the request's own, which ends some time after the closing.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from typing import Any

from sqlalchemy import Select, or_, select, update

from control.base.errors import Problem, invalid, not_found
from control.base.paging import Cursor, Page, page_of
from control.base.rows import fetch, fetch_by
from control.core import journalled
from control.core.keys.cipher import Key
from control.core.transaction import Tx
from control.privacy.request_state import overdue
from control.privacy.request_state.models import PrivacyRequestRow, State, requests
from control.privacy.request_state.schemas import Act, Person, Record, Request, RequestFilter

OPEN: tuple[State, ...] = ("unverified", "verified", "started")
KEY_PREFIX = "request:"
_COLUMNS = ("type", "regime", "state", "due", "acknowledge_by", "acknowledged", "closed_at")
_WRONG_STATE: dict[State, tuple[str, str]] = {
    "unverified": ("identity_unverified", "Record a check of the person's identity first."),
    "verified": ("not_approved", "The request has not been approved yet."),
    "started": ("request_started", "The request is being carried out already."),
    "closed": ("request_closed", "The request is closed."),
    "refused": ("request_closed", "The request was refused."),
}


@dataclass
class Case:
    record: Record
    person: Person
    key: Key


def act(tx: Tx) -> dict[str, Any]:
    return dict(Act(by=tx.actor.name, at=tx.now))


def row_of(tx: Tx, request_id: str) -> PrivacyRequestRow:
    if row := fetch_by(tx.db, PrivacyRequestRow, tenant_id=tx.tenant, id=request_id).first():
        return row
    raise not_found("request")


def stored_record(tx: Tx, row: PrivacyRequestRow) -> bytes:
    return tx.keys.index_key.unseal(row.sealed_record, ("request", row.id))


def record_of(tx: Tx, row: PrivacyRequestRow) -> Record:
    return Record.model_validate_json(stored_record(tx, row))


def key_of(tx: Tx, row: PrivacyRequestRow) -> Key | None:
    return tx.keys.by_ids([row.key_id]).get(row.key_id) if row.sealed_person else None


def person_of(tx: Tx, row: PrivacyRequestRow) -> Person | None:
    if row.sealed_person is None or (key := key_of(tx, row)) is None:
        return None
    return Person.model_validate_json(key.unseal(row.sealed_person, ("person", row.id)))


def require_state(state: State, *allowed: State) -> None:
    if state not in allowed:
        raise Problem(409, *_WRONG_STATE[state])


def load(tx: Tx, request_id: str, *states: State) -> Case:
    row = row_of(tx, request_id)
    require_state(row.state, *states)
    key, person = key_of(tx, row), person_of(tx, row)
    if not (key and person):  # a restore can bring back an open request whose key has ended
        raise Problem(410, "gone", "Whom the request was about is no longer kept.")
    return Case(record_of(tx, row), person, key)


@contextmanager
def changing(tx: Tx, request_id: str, *states: State) -> Iterator[Case]:
    case = load(tx, request_id, *states)
    yield case
    journalled.execute(tx, update(requests).filter_by(id=request_id).values(columns(tx, case)))


def columns(tx: Tx, case: Case) -> dict[str, Any]:
    plain = case.person.model_dump_json().encode()
    sealed = case.key.seal(plain, ("person", case.record.id))
    return {**record_columns(tx, case.record), "sealed_person": sealed}


def record_columns(tx: Tx, record: Record) -> dict[str, Any]:
    sealed = tx.keys.index_key.seal(record.model_dump_json().encode(), ("request", record.id))
    return {**{name: getattr(record, name) for name in _COLUMNS}, "sealed_record": sealed}


def listing(
    tx: Tx, wanted: RequestFilter, subject: str | None = None, *, personal: bool
) -> Page[Request]:
    query = select(requests).filter_by(tenant_id=tx.tenant)
    if subject is not None:
        query = query.filter_by(subject_hash=tx.keys.subject_hash(subject))
    if wanted.state not in (None, "open"):
        query = query.filter_by(state=wanted.state)
    if wanted.overdue:
        query = query.where(overdue.is_overdue_on(tx.now.date()))

    def present(row: PrivacyRequestRow) -> Request:
        if person := person_of(tx, row) if personal else None:
            person.cross_check, person.walk = [], None
        return Request(**dict(record_of(tx, row)), person=person)

    if wanted.state == "open":
        return _by_deadline(tx, query.filter_by(closed_at=None), wanted, present)
    return page_of(tx.db, query, requests.c.id, wanted, present)


def _by_deadline(
    tx: Tx, query: Select[Any], cursor: Cursor, present: Callable[[PrivacyRequestRow], Request]
) -> Page[Request]:
    if cursor.after:
        day, _, request_id = cursor.after.partition(".")
        try:
            due = date.fromisoformat(day)
        except ValueError:
            raise invalid("after: is not a cursor of this list") from None
        later = or_(requests.c.due > due, requests.c.id > request_id)
        query = query.where(requests.c.due >= due, later)
    query = query.order_by(requests.c.due, requests.c.id).limit(cursor.limit + 1)
    rows = fetch(tx.db, PrivacyRequestRow, query).all()
    shown = rows[: cursor.limit]
    last = f"{shown[-1].due}.{shown[-1].id}" if len(rows) > len(shown) else None
    return Page(items=list(map(present, shown)), next=last)
