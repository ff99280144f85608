"""Ends what requests keep of people, when its time is up."""

from datetime import datetime, timedelta

from sqlalchemy import delete, or_, select, update

from control.base.db import in_batches
from control.base.rows import fetch
from control.core import journalled
from control.core.keys.models import DataKeyRow, data_keys
from control.core.transaction import Tx
from control.privacy.exports import keeping
from control.privacy.exports.models import exports
from control.privacy.mentions.models import mentions
from control.privacy.request_state import cases
from control.privacy.request_state.models import PrivacyRequestRow, identifiers, requests
from control.rules.holds import service as holds


def sweep(tx: Tx, window: timedelta) -> None:
    """Ends expired exports, and forgets the subject of a request that closed over `window` ago."""
    ours = select(requests).filter_by(tenant_id=tx.tenant)
    query = ours.join(exports).where(exports.c.expires_at <= tx.now)
    for row in fetch(tx.db, PrivacyRequestRow, query).all():
        if not _is_held(tx, row):
            keeping.end(tx, exports.c.request_id == row.id, "expired")
    old = ours.where(requests.c.closed_at <= tx.now - window, requests.c.sealed_person.is_not(None))
    for row in fetch(tx.db, PrivacyRequestRow, old).all():
        if not _is_held(tx, row):
            _forget(tx, row)
    _end_lost_keys(tx, window)


def _is_held(tx: Tx, row: PrivacyRequestRow) -> bool:
    person = cases.person_of(tx, row)
    if person is None:
        return False
    return holds.covers_person(tx, person.scope.names if person.scope else [person.subject])


def _forget(tx: Tx, row: PrivacyRequestRow) -> None:
    keeping.end(tx, exports.c.request_id == row.id, "expired")
    for table in (mentions, identifiers):
        journalled.execute(tx, delete(table).filter_by(request_id=row.id))
    forgotten = {"sealed_person": None, "callback_at": None}
    journalled.execute(tx, update(requests).filter_by(id=row.id).values(forgotten))
    tx.keys.shred(cases.KEY_PREFIX + row.id, row.key_id)
    tx.record("request.person_forgotten", id=row.id)


def lost_requests(tx: Tx) -> dict[str, datetime]:
    """When each was opened, by id, of those that only the key store still knows of."""
    return {
        key.owner.removeprefix(cases.KEY_PREFIX): key.created_at
        for key in _lost_keys(tx, timedelta(0))
        if key.owner.startswith(cases.KEY_PREFIX)
    }


def _end_lost_keys(tx: Tx, window: timedelta) -> None:
    """A restore lost their requests, but these keys still open the backups that have them."""
    if holds.has_any(tx):  # a hold may cover their subjects, who are not known
        return
    for key in _lost_keys(tx, window):
        tx.keys.shred(key.owner, key.id)


def _lost_keys(tx: Tx, age: timedelta) -> list[DataKeyRow]:
    of_ours = or_(*map(data_keys.c.owner.startswith, (cases.KEY_PREFIX, keeping.KEY_PREFIX)))
    old = select(data_keys).filter_by(tenant_id=tx.tenant)
    old = old.where(of_ours, data_keys.c.created_at <= tx.now - age)
    with tx.keys.store.database.read() as keys:
        lost = {key.id: key for key in fetch(keys, DataKeyRow, old)}
    for ids in in_batches(list(lost)):
        for table in (requests, exports):
            for key_id in tx.db.scalars(select(table.c.key_id).where(table.c.key_id.in_(ids))):
                del lost[key_id]
    return list(lost.values())
