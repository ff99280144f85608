"""The copies in snapshots and quarantine that some keys seal, for an erasure to find and delete."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial

from sqlalchemy import ColumnElement, Table, delete, select

from control.base.db import in_batches
from control.base.parts import in_parts
from control.core import journalled
from control.core.copies.models import COPIES, versions
from control.core.holder import Part
from control.core.transaction import Tx
from control.memory.ledger import disposal
from control.recovery.store_snapshots import dropped, sealing
from control.rules.holds import service as holds
from stores.contract import LEGAL_HOLD, Record

Rows = Mapping[Table, Collection[object]]  # by id
_PREFIX = "copy:"
_PLACES = "the snapshots and the quarantine of attached stores"


def records(tx: Tx, key_ids: Collection[int], also: Rows | None = None) -> list[Record]:
    """One for each record of a store, however many versions of it there are."""
    held = defaultdict(list)
    for table, among in _batches(tx, key_ids, also):
        query = select(table.c.key_id, table.c.record, holds.covers_copy(tx, table))
        for key_id, record, is_held in tx.db.execute(query.where(among)):
            held[f"{_PREFIX}{key_id}:{record.hex()}"].append(is_held)
    return [Record(name, lock=LEGAL_HOLD if all(each) else None) for name, each in held.items()]


def _batches(
    tx: Tx, key_ids: Collection[int], also: Rows | None
) -> Iterator[tuple[Table, ColumnElement[bool]]]:
    """Only those that have rows. Most people have no copies, and asking about holds is slow."""
    for table in COPIES:
        for column, values in (
            (table.c.key_id, key_ids),
            (table.c.id, (also or {}).get(table, ())),
        ):
            for among in map(column.in_, in_batches(values)):
                if tx.db.execute(select(table.c.id).where(among).limit(1)).first():
                    yield table, among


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
    return {record.id for record in records(tx, key_ids)}.intersection(saved_ids)


def remark(ids: Collection[str]) -> str:
    count = sum(each.startswith(_PREFIX) for each in ids)
    return f"Of the records found, {count:,} were copies in {_PLACES}." if count else ""


def parts(tx: Tx, key_ids: Collection[int]) -> list[Part]:
    """The last of each table is left to `delete_rows`."""
    found: list[Part] = []
    for table, among in _batches(tx, key_ids, None):
        rows = tx.db.execute(select(*table.c["id", "key_id", "size"]).where(among))
        for part in list(in_parts(rows, lambda row: 10 + int(row[2]) // 400))[:-1]:
            ids, keys, _ = zip(*part, strict=True)
            theirs = table.c.id.in_(ids) & table.c.key_id.in_(set(keys))  # an id may be used again
            found.append(partial(_delete, batches=[(table, theirs)]))
    return found


def delete_rows(
    tx: Tx, key_ids: Collection[int], also: Rows | None = None, *, even_if_held: bool = False
) -> None:
    for ids in in_batches((also or {}).get(versions, ())):
        dropped.journal(tx, versions.c.id.in_(ids))
    _delete(tx, _batches(tx, key_ids, also), under_other_keys=bool(also), even_if_held=even_if_held)


def _delete(
    tx: Tx,
    batches: Iterable[tuple[Table, ColumnElement[bool]]],
    *,
    under_other_keys: bool = False,
    even_if_held: bool = False,
) -> None:
    deleted = 0
    for table, among in batches:
        free = delete(table) if even_if_held else delete(table).where(~holds.covers_copy(tx, table))
        deleted += journalled.execute(tx, free.where(among))
    if deleted:
        tx.record("store_copies.erased", copies=deleted)
        if under_other_keys or holds.has_any(tx):  # a key that opens the deleted bytes may live on
            disposal.request_scrub(tx)


def delete_unowned(tx: Tx, store: str, record_ids: Iterable[str]) -> None:
    """A record may have been copied before it had an owner, as a guest's before the login."""
    key, deleted = tx.keys.find(sealing.nobody(store)), 0
    if key is None:
        return
    for ids in in_batches(record_ids):
        hashes = [sealing.record_hash(tx, store, each) for each in ids]
        dropped.journal(tx, (versions.c.key_id == key.id) & versions.c.record.in_(hashes))
        for table in COPIES:
            theirs = delete(table).filter_by(tenant_id=tx.tenant, store=store, key_id=key.id)
            free = theirs.where(table.c.record.in_(hashes), ~holds.covers_copy(tx, table))
            deleted += journalled.execute(tx, free)
    if deleted:
        tx.record("store_copies.erased", copies=deleted)
        disposal.request_scrub(tx)
