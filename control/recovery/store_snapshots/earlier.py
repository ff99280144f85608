"""Copies that were sealed before their store was given its `identifier` or its `layout`.

They lie under the key of the owner as it is stored: `12` for what is now session 12, and
`alice:chat1` for what is now alice's.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping

from sqlalchemy import Table, select, union

from control.base.db import in_batches
from control.base.inert import sendable
from control.base.rows import columns_of, fetch
from control.core.copies import opening
from control.core.copies.models import COPIES
from control.core.copies.opening import Listed
from control.core.transaction import Tx
from control.recovery.store_snapshots import sealing
from control.rules import spellings
from stores.contract import Image
from stores.identifiers import SUBJECT, canonical, name_of, value_of
from stores.settings import StoreSettings

Rows = Mapping[Table, Mapping[object, Listed]]  # by id


def owner_of(settings: StoreSettings, image: Image) -> str | None:
    """Its owner's name, as the store's settings have it now."""
    return image.subject and _present_name(settings, sendable(image.stored_owner or image.subject))


def _present_name(settings: StoreSettings, name: str) -> str:
    value, layout = value_of(name), settings.owner_layout
    return name_of(settings.identifier, (layout and layout.owner(value)[1]) or value)


class EarlierCopies:
    """Reads the owners of each store's copies once, for all the cases of a run."""

    def __init__(self, stores: Mapping[str, StoreSettings]) -> None:
        self._stores = {
            name: settings
            for name, settings in stores.items()
            if settings.identifier != SUBJECT or settings.owner_layout
        }
        self._keys: dict[tuple[str, str], Mapping[str, list[int]]] = {}

    def of(self, tx: Tx, names: Collection[str]) -> Rows:
        wanted, found = set(map(canonical, names)), defaultdict[Table, dict[object, Listed]](dict)
        for store, settings in self._stores.items():
            by_name = self._keys_by_present_name(tx, store)
            key_ids = [each for name in wanted for each in by_name.get(name, ())]
            for table in COPIES:
                theirs = select(*columns_of(table, Listed)).filter_by(store=store)
                queries = (theirs.where(table.c.key_id.in_(ids)) for ids in in_batches(key_ids))
                rows = [row for query in queries for row in fetch(tx.db, Listed, query)]
                for batch in sealing.batched(rows, lambda row: row.size):
                    images = opening.open_each(tx, table, batch)
                    for row in batch:
                        if canonical(str(owner_of(settings, images[row.id]))) in wanted:
                            found[table][row.id] = row
        return found

    def _keys_by_present_name(self, tx: Tx, store: str) -> Mapping[str, list[int]]:
        settings, here = self._stores[store], {"tenant_id": tx.tenant, "store": store}
        if tx.tenant in settings.tenants and (tx.tenant, store) not in self._keys:
            found = defaultdict(list)
            used = union(*(select(table.c.key_id).filter_by(**here) for table in COPIES))
            spellings.name_older_keys(tx)
            for ids in in_batches(tx.db.scalars(used).all()):
                for key_id, name in tx.keys.names(ids).items():
                    if (present := _present_name(settings, name)) != name:
                        found[canonical(present)].append(key_id)
                tx.keys.close_some()
            self._keys[tx.tenant, store] = found
        return self._keys.get((tx.tenant, store), {})
