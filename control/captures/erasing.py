"""The copies in snapshots and quarantine that some keys seal, for an erasure to find and delete."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from sqlalchemy import Select, delete, select

from control.captures import sealing, uuids
from control.captures.models import COPIES
from control.db import in_batches
from control.holds import service as holds
from control.ledger import disposal
from control.scans.records import sendable
from control.transaction import Tx
from stores.contract import LEGAL_HOLD, Record

_PREFIX = "copy:"
_PLACES = "the snapshots and the quarantine of attached stores"


def records(tx: Tx, key_ids: Collection[int]) -> list[Record]:
    """One for each record of a store, however many versions of it there are."""
    held = defaultdict(list)
    for table in COPIES:
        query = select(table.c.key_id, table.c.record, holds.covers_copy(tx, table))
        for ids in in_batches(key_ids):
            for key_id, record, is_held in tx.db.execute(query.where(table.c.key_id.in_(ids))):
                held[f"{_PREFIX}{key_id}:{record.hex()}"].append(is_held)
    return [Record(name, lock=LEGAL_HOLD if all(each) else None) for name, each in held.items()]


def are_held(tx: Tx, key_ids: Collection[int]) -> bool:
    """Whether a hold covers any of them."""
    queries = (
        select(table.c.id).where(table.c.key_id.in_(ids), holds.covers_copy(tx, table)).limit(1)
        for table in COPIES
        for ids in in_batches(key_ids)
    )
    return any(tx.db.execute(query).first() for query in queries)


def still_there(tx: Tx, saved_ids: Collection[str]) -> set[str]:
    key_ids = {int(each.split(":")[1]) for each in saved_ids if each.startswith(_PREFIX)}
    return {record.id for record in records(tx, key_ids)}


def remark(ids: Collection[str]) -> str:
    count = sum(each.startswith(_PREFIX) for each in ids)
    return f"Of the records found, {count:,} were copies in {_PLACES}." if count else ""


def other_spellings(tx: Tx, subjects: Collection[str]) -> list[str]:
    """Those under which she has copies too."""
    others = sorted({uuids.as_stored(each) for each in subjects} - set(subjects))
    return [each for each in others if any(uses(tx, key) for key in tx.keys.of_subjects([each]))]


def delete_rows(tx: Tx, key_ids: Collection[int], *, even_if_held: bool = False) -> None:
    deleted = 0
    for table in COPIES:
        free = delete(table) if even_if_held else delete(table).where(~holds.covers_copy(tx, table))
        for ids in in_batches(key_ids):
            deleted += tx.db.execute(free.where(table.c.key_id.in_(ids))).rowcount
    if deleted:
        tx.record("store_copies.erased", copies=deleted)
        if holds.has_any(tx):  # a key that opens the deleted bytes may live on
            disposal.request_scrub(tx)


def delete_unowned(tx: Tx, store: str, record_ids: Iterable[str]) -> None:
    """Her records may have been copied before they named her, as a guest's before she logs in."""
    key, deleted = tx.keys.find(sealing.nobody(store)), 0
    if key is None:
        return
    for ids in in_batches(record_ids):
        hashes = [sealing.record_hash(tx, store, each) for each in ids]
        for table in COPIES:
            theirs = delete(table).filter_by(tenant_id=tx.tenant, store=store, key_id=key.id)
            free = theirs.where(table.c.record.in_(hashes), ~holds.covers_copy(tx, table))
            deleted += tx.db.execute(free).rowcount
    if deleted:
        tx.record("store_copies.erased", copies=deleted)
        disposal.request_scrub(tx)


def keys_in_use(tx: Tx) -> list[Select[int]]:
    return [select(table.c.key_id).filter_by(tenant_id=tx.tenant) for table in COPIES]


def uses(tx: Tx, key_id: int) -> bool:
    return any(
        tx.db.execute(select(table.c.id).filter_by(key_id=key_id).limit(1)).first()
        for table in COPIES
    )


def subject_of(tx: Tx, key_id: int) -> str | None:
    """The name of a key's owner, if a copy still holds it."""
    for table in COPIES:
        rows = tx.db.execute(select(*table.c["id", "key_id"]).filter_by(key_id=key_id).limit(1))
        for image in sealing.open_each(tx, table, rows.all()).values():
            return sendable(str(image.subject))
    return None
