"""Mentions in attached stores. A record is known by a keyed hash of all that it says, so a decision
reaches only the very words that were reviewed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from control.base.errors import Problem
from control.base.inert import sendable
from control.core.keys.cipher import Key
from control.core.transaction import SYSTEM
from control.core.warden import Warden
from control.privacy.exports import keeping as exports
from control.privacy.mentions.terms import Terms, cut, is_among
from control.privacy.request_state.schemas import StoreScope
from control.recovery.scans import records
from control.recovery.store_snapshots import mending
from control.rules.holds import service as holds
from stores.attached import Attached
from stores.contract import Image, Record, Store, StoreError, Swap

_BY_HAND = "Do it in the store, and then attest it."


def mentions(record: Record, scope: StoreScope, terms: Terms) -> bool:
    said = f"{records.prose(record)}\0{record.source or ''}"
    return is_among(record.subject, scope.shared) or terms.are_in(said)


def wording(record: Record, terms: Terms) -> str:
    """For a reviewer, who must see the source if that is what names the subject."""
    return "\n\n".join([records.prose(record), *filter(terms.are_in, [record.source or ""])])


def target(key: Key, record: Record) -> str:
    return records.digest(key, "mention", record).hex()


def read(warden: Warden, tenant: str, name: str, targets: frozenset[str]) -> dict[str, Record]:
    """Those that are still there."""
    with _opened(warden, tenant, name) as (store, key), store.session():
        return _look_up(store, tenant, key, targets)


def remove(
    warden: Warden, tenant: str, name: str, targets: frozenset[str], phrases: list[str] | None
) -> dict[str, str | None]:
    """Cuts the phrases out, or with None deletes the records. For each that was still there,
    returns why it was left as it is, or None if it is done."""
    terms = None if phrases is None else Terms(phrases)
    with _opened(warden, tenant, name) as (store, key):
        with store.session():
            found = _look_up(store, tenant, key, targets)
            plans = {at: _swap(warden, tenant, store, r, terms) for at, r in found.items()}
            swaps = [plan for plan in plans.values() if isinstance(plan, Swap)]
            untouched = store.put_back(tenant, swaps) if swaps else {}
        for record in filter(None, (s.expected for s in swaps if s.id not in untouched)):
            with warden.write(tenant, SYSTEM) as tx:
                mending.rewrite(tx, name, store.settings, record, partial(_mended, store, terms))
                exports.end_quoting(tx, record.subject)
        with store.session():  # the reply to a delete is not evidence
            left = _look_up(store, tenant, key, frozenset(found))
    outcomes: dict[str, str | None] = dict.fromkeys(found)
    for at, plan in plans.items():
        if isinstance(plan, str):
            outcomes[at] = plan
        elif at in left or plan.id in untouched:
            outcomes[at] = f"It is still there: {untouched.get(plan.id, 'the store kept it')}."
    return outcomes


def _swap(
    warden: Warden, tenant: str, store: Store, record: Record, terms: Terms | None
) -> Swap | str:
    images = list(store.capture(tenant, [record.id])) if store.has_snapshots else []
    owners = filter(None, [record.subject, *(each.stored_owner for each in images)])
    with warden.read(tenant) as tx:
        if (
            record.lock
            or holds.covers_person(tx, map(sendable, owners))
            or record.source in holds.held_sources(tx)
        ):
            return "It is under a legal hold."
    if len(images) != 1:
        return f"memwarden cannot change this record by itself. {_BY_HAND}"
    [image] = images
    if image.subject != record.subject or image.text not in (None, record.text):
        return "It has just changed."
    if terms is None:
        return Swap(image.id, image, None)
    text = image.text or ""
    spans = terms.spans(text)
    if len(terms.spans(records.unescaped(text))) > len(spans):
        return f"An escape of JSON hides a part of what is to be cut out. {_BY_HAND}"
    redacted = store.with_text(image, cut(text, spans))
    if redacted is None:
        return f"The record is more than its text, so it cannot be redacted here. {_BY_HAND}"
    return Swap(image.id, image, redacted) if spans else "It holds nothing to cut out."


def _mended(store: Store, terms: Terms | None, image: Image) -> Image | None:
    """What becomes of a snapshot's copy of the record."""
    if terms is None:
        return None
    spans = terms.spans(image.text or "")
    return store.with_text(image, cut(image.text or "", spans)) if spans else image


def _look_up(store: Attached, tenant: str, key: Key, targets: frozenset[str]) -> dict[str, Record]:
    scan = store.scan(vectors=False, common=True)
    every = (each for each in scan if records.whose(each, tenant, store.settings) == "own")
    return {at: replace(r, vectors=()) for r in every if (at := target(key, r)) in targets}


@contextmanager
def _opened(warden: Warden, tenant: str, name: str) -> Iterator[tuple[Attached, Key]]:
    """The store, and the key of its records' hashes."""
    store = warden.config.store(name)
    with warden.read(tenant) as tx:
        key = tx.keys.index_key
    try:
        yield store, key
    except StoreError as error:
        raise Problem(503, "store_unavailable", f"The store {name} failed: {error}.") from None
