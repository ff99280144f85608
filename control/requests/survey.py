"""Asks every store of a tenant what it holds of a person. It changes nothing."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from control import apart
from control.captures import erasing as copies
from control.captures import quarantined
from control.config import LEDGER
from control.holds import service as holds
from control.ledger import erasing
from control.mentions import attached, governed
from control.mentions.terms import Terms
from control.requests.schemas import Holding, Scope
from control.warden import Warden
from stores.contract import Person, Record, StoreError

MAX_MENTIONS = 10_000

Result = TypeVar("Result")


@dataclass
class Found:
    holding: Holding
    mentions: set[str] = field(default_factory=set)  # as the review queue names them
    records: list[Record] = field(default_factory=list)  # hers in an attached store, if asked for

    def mention(self, target: str) -> None:
        if len(self.mentions) < MAX_MENTIONS:
            self.mentions.add(target)
            self.holding.mentions = len(self.mentions)
        elif target not in self.mentions:
            self.holding.problem = f"More than {MAX_MENTIONS:,} records mention her."


def visit(
    warden: Warden, tenant: str, store: str, work: Callable[..., Result], *args: Any
) -> Result:
    if warden.serves and warden.config.settings.stores[store].heavy:
        return apart.run(warden.config, work, tenant, store, *args)
    return work(warden, tenant, store, *args)


def of(warden: Warden, tenant: str, scope: Scope, *, with_records: bool = False) -> list[Found]:
    """Call it `between_erasures`."""
    stores = warden.config.settings.stores
    return [
        _ledger(warden, tenant, scope),
        *(
            visit(warden, tenant, name, _attached, scope, with_records)
            for name in sorted(stores)
            if tenant in stores[name].tenants
        ),
    ]


def _ledger(warden: Warden, tenant: str, scope: Scope) -> Found:
    with warden.read(tenant) as tx:
        key_ids = set(tx.keys.of_subjects(scope.owners))
        records = erasing.records(tx, key_ids)
        derived = sum("@" in record.id for record in records)
        held = sum(record.lock is not None for record in records)
        counts = {"own": len(records) - derived, "derived": derived, "held": held}
        found = Found(Holding(name=LEDGER, mode="governed", problem=None, **counts))
        found.holding.copies = len(copies.records(tx, key_ids))
        for target in governed.find(tx, scope, key_ids):
            found.mention(target)
    return found


def _attached(warden: Warden, tenant: str, name: str, scope: Scope, with_records: bool) -> Found:
    settings, found = (
        warden.config.settings.stores[name],
        Found(Holding(name=name, mode="attached")),
    )
    with warden.read(tenant) as tx:
        is_held, held_sources = holds.covers_person(tx, scope.owners), holds.held_sources(tx)
        key = tx.keys.index_key
        moved_out = quarantined.of_subjects(tx, name, scope.owners)
    store, terms, scanned = settings.connector(warden.config.base), Terms(scope.terms), []
    try:
        with store.session():
            reading = store.verify(Person(tenant, tuple(scope.owners)), [])
            hers = reading.by_owner
            found.holding.own = len(hers)
            found.holding.held = sum(
                bool(is_held or r.lock or r.source in held_sources) for r in hers
            )
            if reading.doubts:
                found.holding.problem = f"Could not be checked: {'; '.join(reading.doubts)}."
            if with_records:
                found.records = [replace(each, vectors=()) for each in hers]
            for record in attached.of_tenant(store, settings, tenant):
                if record.subject in scope.owners:
                    scanned += [record] * with_records
                elif attached.mentions(record, scope, terms):
                    found.mention(attached.target(key, record))
    except StoreError as error:
        found.holding.problem = f"Could not be searched: {error}."
        return found
    # Stores of files, objects and keys give names when asked by owner, and content when scanned.
    if scanned and not any(record.text or record.strings for record in hers):
        found.records = scanned
    found.holding.own = len(hers) + len(moved_out)
    found.records += moved_out * with_records
    return found
