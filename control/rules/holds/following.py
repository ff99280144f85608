"""Follows each hold on a subject through the links, and saves what it covers.

What is saved stays until the release, so a row that the application deletes frees nothing. While a
link cannot be read, the hold covers all of the tenant's governed memories and copies, and the
callers that delete in attached stores refuse to.
"""

from sqlalchemy import delete, insert, select

from control.base.errors import Problem
from control.core import journalled
from control.core.transaction import SYSTEM, Tx
from control.core.warden import Warden
from control.rules import links
from control.rules.attachments import service as attachments
from control.rules.holds import service as holds
from control.rules.holds.models import EVERYTHING, held_ids
from control.rules.operator_text import service as texts
from erase.links import held
from erase.links.lookups import StoppedError
from erase.links.showing import cause_of
from erase.links.trail import Stop
from stores.identifiers import SUBJECT, type_of

PLACING_SECONDS = 5.0  # whoever places a hold does not wait long for a link


def refresh(warden: Warden, tenant: str, seconds: float | None = None) -> Stop | None:
    """Call it before a destruction, outside any transaction. Returns what kept it from ending."""
    with warden.read(tenant) as tx:
        if not holds.has_one_on_a_subject(tx):
            return None
        if not (attachments.has_links(tx, warden.config.settings) or holds.is_unfollowed(tx)):
            return None
        values = {e.id: e.target for e in holds.in_force(tx) if e.scope == "subject"}
        subjects = {each: holds.linked_subjects(tx, each) for each in values}
    named, stop = {each: value for each, value in values.items() if value}, None
    try:
        found = held.covered(links.lookups(warden, tenant, seconds), named, subjects)
    except StoppedError as stopped:
        found, stop = {}, stopped.stops[0]
    names = {each: found.get(each, set()) for each in values}
    with warden.read(tenant) as tx:
        news = [each for each in names if any(_changes(tx, each, names[each], stop))]
    for hold_id in news:
        with warden.write(tenant, SYSTEM) as tx:
            _save(tx, hold_id, names[hold_id], stop)
    return stop


def require_followed(warden: Warden, tenant: str) -> None:
    if stop := refresh(warden, tenant):
        detail = f"What the legal holds cover is not known, as {cause_of(stop)}."
        raise Problem(503, "link_unavailable", detail)


def _changes(tx: Tx, hold_id: str, names: set[str], stop: Stop | None) -> tuple[set[str], bool]:
    """The hashes to add, and whether the hold is to stop covering everything."""
    saved = set(tx.db.scalars(select(held_ids.c.id_hash).filter_by(hold_id=hold_id)))
    hashes = {holds.linked_hash(tx.keys, each) for each in names}
    return (hashes | ({EVERYTHING} if stop else set())) - saved, EVERYTHING in saved and not stop


def _save(tx: Tx, hold_id: str, names: set[str], stop: Stop | None) -> None:
    if holds.get(tx, hold_id).released_at:
        return
    new, is_back = _changes(tx, hold_id, names, stop)
    its = {"tenant_id": tx.tenant, "hold_id": hold_id}
    if is_back:
        journalled.execute(tx, delete(held_ids).filter_by(**its, id_hash=EVERYTHING))
    if new:
        journalled.execute(tx, insert(held_ids), [{**its, "id_hash": each} for each in new])
    for subject in (each for each in names if type_of(each) == SUBJECT):
        hashed = tx.keys.value_hash(subject)
        texts.keep(tx, hold_id, {holds.LINKED + hashed: subject}, [hashed])
    tx.record("hold.followed", id=hold_id, ids=len(new - {EVERYTHING}), is_whole=not stop)
