"""Asks every store of a tenant what it holds of a person. It changes nothing."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from control import apart
from control.attachments import service as attachments
from control.captures import erasing as copies
from control.captures import quarantined
from control.config import LEDGER
from control.holds import service as holds
from control.ledger import erasing
from control.mentions import attached, governed
from control.mentions.terms import Terms
from control.requests.schemas import Holding, Scope
from control.scans.records import whose
from control.warden import Warden
from stores.contract import Person, Reading, Record, StoreError
from stores.settings import StoreSettings

MAX_MENTIONS = 10_000
_NO_TENANT = "a record that mentions her names no tenant, so whose it is is unknown"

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
        return apart.run(warden, work, tenant, store, *args)
    return work(warden, tenant, store, *args)


def of(warden: Warden, tenant: str, scope: Scope, *, with_records: bool = False) -> list[Found]:
    """Call it `between_erasures`."""
    stores, problem = (
        warden.config.settings.stores,
        f"Could not be searched: {attachments.MISSING}.",
    )
    with warden.read(tenant) as tx:
        missing = attachments.missing_attached(tx, warden.config.settings)
    return [
        _ledger(warden, tenant, scope),
        *(
            visit(warden, tenant, name, _attached, scope, with_records)
            for name in sorted(stores)
            if tenant in stores[name].tenants
        ),
        *(Found(Holding(name=name, mode="attached", problem=problem)) for name in missing),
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
    store, person = settings.attach(warden.config.base), Person(tenant, tuple(scope.owners))
    terms, scanned = Terms(scope.terms), dict[str, Record]()
    try:
        with store.session():
            reading = store.verify(person, [])
            hers = reading.by_owner
            found.holding.own = len(hers)
            found.holding.held = sum(
                bool(is_held or r.lock or r.source in held_sources) for r in hers
            )
            doubts = reading.doubts + _elsewhere(warden, tenant, settings, reading)
            found.records = [replace(each, vectors=()) for each in hers if with_records]
            dependents = {r.id: r for r in store.dependents(person)} if with_records else {}
            for record in store.scan(vectors=False, common=True):
                owner = whose(record, tenant, settings)
                if owner == "other" or (record.id in dependents and not record.subject):
                    continue
                if owner == "own" and record.subject in scope.owners:
                    scanned |= {record.id: record} if with_records else {}
                elif attached.mentions(record, scope, terms):
                    if owner == "own":
                        found.mention(attached.target(key, record))
                    elif _NO_TENANT not in doubts:
                        doubts.append(_NO_TENANT)
    except StoreError as error:
        found.holding.problem = f"Could not be searched: {error}."
        return found
    if doubts:
        found.holding.problem = f"Could not be checked: {'; '.join(doubts)}."
    # Stores of files, objects and keys give names when asked by owner, and content when scanned.
    if (scanned or dependents) and not any(record.text or record.strings for record in hers):
        found.records = list(scanned.values())
    found.holding.own = len(hers) + len(moved_out)
    found.records += [*dependents.values(), *moved_out] * with_records
    return found


def _elsewhere(warden: Warden, tenant: str, store: StoreSettings, reading: Reading) -> list[str]:
    """The places that the store knows to hold more of hers, and that nothing else reads."""
    others = warden.config.settings.stores.values()
    read = {store.name_for(other) for other in others if tenant in other.tenants}
    places = (place for place in reading.orphans if place not in read)
    return [f"{place} has records of hers too, and is not attached" for place in places]
