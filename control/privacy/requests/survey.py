"""Asks every store of a tenant what it holds of a person. It changes nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from control.core import jobs, subprocess_runner
from control.core.settings.config import LEDGER, Settings
from control.core.transaction import Tx
from control.core.warden import Warden
from control.erasures.cases import asking, checking
from control.erasures.cases.schemas import Exclusions
from control.memory.ledger import erasing
from control.privacy.mentions import attached, governed
from control.privacy.mentions.terms import Terms
from control.privacy.request_state.schemas import Cover, CrossChecked, Holding, StoreScope
from control.recovery.scans.records import whose
from control.recovery.store_snapshots import erasing as copies
from control.recovery.store_snapshots import quarantined
from control.rules.attachments import service as attachments
from control.rules.holds import service as holds
from erase.crosscheck.hits import Hit
from erase.links.trail import Trail
from erase.reasons import MOST_LISTED
from stores.contract import Person, Reading, Record, StoreError
from stores.identifiers import SUBJECT, canonical, name_of, value_of
from stores.settings import StoreSettings

MAX_MENTIONS = 10_000
_NO_TENANT = "a record that mentions the subject names no tenant, so whose it is is unknown"

Result = TypeVar("Result")


@dataclass
class Found:
    holding: Holding
    mentions: set[str] = field(default_factory=set)  # as the review queue names them
    records: list[Record] = field(default_factory=list)  # for an export, from an attached store

    def mention(self, target: str) -> None:
        if len(self.mentions) < MAX_MENTIONS:
            self.mentions.add(target)
            self.holding.mentions = len(self.mentions)
        elif target not in self.mentions:
            self.holding.problem = f"More than {MAX_MENTIONS:,} records mention the subject."


def visit(
    warden: Warden, tenant: str, store: str, work: Callable[..., Result], *args: Any
) -> Result:
    if warden.serves and warden.config.settings.stores[store].heavy:
        answer: Result = subprocess_runner.run(warden, _in_store, tenant, store, work, *args)
        return answer
    return _in_store(warden, tenant, store, work, *args)


def _in_store(
    warden: Warden, tenant: str, store: str, work: Callable[..., Result], *args: Any
) -> Result:
    with jobs.in_store(warden, store):
        return work(warden, tenant, store, *args)


def cross_check(
    warden: Warden, tenant: str, names: Sequence[str], exclusions: Exclusions, trail: Trail
) -> list[CrossChecked]:
    """Call it `between_erasures`."""
    ours = warden.config.settings.stores_of(tenant).values()
    if warden.serves and any(each.heavy for each in ours):
        found = subprocess_runner.run(warden, checking.preview, tenant, names, exclusions, trail)
    else:
        found = checking.preview(warden, tenant, names, exclusions, trail) if ours else {}
    return [
        CrossChecked(
            name=name,
            is_done=each.cross_checked,
            hits=each.hits,
            spellings=sorted(map(value_of, each.spellings)),
        )
        for name, each in sorted(found.items())
    ]


def of(
    warden: Warden,
    tenant: str,
    cover: Cover,
    names: list[str],
    checked: Sequence[CrossChecked],
    *,
    with_records: bool = False,
) -> list[Found]:
    """`names` are the cover's in every spelling that memwarden knows. Call it
    `between_erasures`."""
    settings, spelt = warden.config.settings, {each.name: each.spellings for each in checked}

    def scope(store: str, id_type: str) -> StoreScope:
        owners = [*names, *(name_of(id_type, each) for each in spelt.get(store, ()))]
        return StoreScope(list(dict.fromkeys(owners)), cover.shared_names, cover.terms_in(id_type))

    with warden.read(tenant) as tx:
        missing = attachments.missing_attached(tx, settings)
        in_ledger = _ledger(tx, scope(LEDGER, SUBJECT))
    problem = f"Could not be searched: {attachments.MISSING}."
    return [
        in_ledger,
        *(
            visit(warden, tenant, name, _attached, scope(name, id_type), with_records)
            for name, id_type in sorted(asking.types_of(settings, tenant).items())
        ),
        *(Found(Holding(name=name, mode="attached", problem=problem)) for name in missing),
    ]


def note_failures(found: list[Found], checked: Sequence[CrossChecked]) -> None:
    failed = {each.name for each in checked if not each.is_done}
    for holding in (each.holding for each in found if each.holding.name in failed):
        holding.problem = holding.problem or "Could not be searched beyond its mapping."


def note_gaps(found: list[Found], checked: Sequence[CrossChecked], names: Sequence[str]) -> None:
    """Says where a copy of the subject's data may be partial. The words are kept in the request's
    record and go to the subject, so they name nobody."""
    alike = {_loosely(value_of(each)) for each in names}
    holdings = {each.holding.name: each.holding for each in found}
    for store in checked:
        unsettled = (hit for hit in store.hits if hit.outcome in ("remaining", "unchecked"))
        # `Alice` beside `alice` is as a rule someone else, whose data is not to be handed over.
        gaps = [_gap(hit) for hit in unsettled if _loosely(hit.value or "") not in alike]
        holding = holdings[store.name]
        holding.problem = " ".join(filter(None, [holding.problem, *_some(gaps)])) or None


def _loosely(value: str) -> str:
    return "".join(canonical(value).casefold().split())


def _gap(hit: Hit) -> str:
    if hit.kind == "shape":
        return f"Nothing was found, but {hit.reason}."
    if hit.kind == "unreadable":
        return f"The {hit.summary} could not be searched."
    return f"There may be more in {hit.summary}."


def _some(sentences: list[str]) -> list[str]:
    unlike = list(dict.fromkeys(sentences))
    more = len(unlike) - MOST_LISTED
    return unlike[:MOST_LISTED] + [f"So it is with {more:,} more place(s)."] * (more > 0)


def _ledger(tx: Tx, scope: StoreScope) -> Found:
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


def _attached(
    warden: Warden, tenant: str, name: str, scope: StoreScope, with_records: bool
) -> Found:
    config, found = warden.config, Found(Holding(name=name, mode="attached"))
    with warden.read(tenant) as tx:
        is_held, held_sources = holds.covers_person(tx, scope.owners), holds.held_sources(tx)
        key = tx.keys.index_key
        moved_out = quarantined.of_subjects(tx, name, scope.owners)
    store, person = config.store(name), Person(tenant, tuple(scope.owners))
    terms, scanned = Terms(scope.terms), dict[str, Record]()
    owners, has_tenantless = set(map(canonical, scope.owners)), False
    try:
        with store.session():
            reading = store.verify(person, [])
            theirs = reading.by_owner
            found.holding.own = len(theirs)
            found.holding.held = sum(
                bool(is_held or r.lock or r.source in held_sources) for r in theirs
            )
            doubts = reading.doubts + _elsewhere(config.settings, tenant, store.settings, reading)
            found.records = [replace(each, vectors=()) for each in theirs if with_records]
            dependents = {r.id: r for r in store.dependents(person)} if with_records else {}
            for record in store.scan(vectors=False, common=True):
                owner = whose(record, tenant, store.settings)
                if owner == "other" or (record.id in dependents and not record.subject):
                    continue
                if owner == "own" and record.subject and canonical(record.subject) in owners:
                    scanned |= {record.id: record} if with_records else {}
                elif attached.mentions(record, scope, terms):
                    if owner == "own":
                        found.mention(attached.target(key, record))
                    else:
                        has_tenantless = True
    except StoreError as error:
        found.holding.problem = f"Could not be searched: {error}."
        return found
    if doubts := doubts + [_NO_TENANT] * has_tenantless:
        found.holding.problem = f"Could not be checked: {'; '.join(doubts)}."
    # Stores of files, objects and keys give names when asked by owner, and content when scanned.
    if (scanned or dependents) and not any(record.text or record.strings for record in theirs):
        found.records = list(scanned.values())
    found.holding.own = len(theirs) + len(moved_out)
    found.records += [*dependents.values(), *moved_out] * with_records
    return found


def _elsewhere(
    settings: Settings, tenant: str, store: StoreSettings, reading: Reading
) -> list[str]:
    """Where the store knows of more of the subject's records, and nothing else reads them."""
    read = set(map(store.name_for, settings.stores_of(tenant).values()))
    places = (place for place in reading.orphans if place not in read)
    return [f"{place} has records of the subject's too, and is not attached" for place in places]
