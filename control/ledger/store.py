"""The ledger as one more store to erase from.

A person's own revisions are deleted and her key destroyed, which also ends every copy of them.
Revisions that derive from hers are deleted too. They are sealed under other keys, so for them the
database's files are rewritten.
"""

from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager, nullcontext

from sqlalchemy import delete, exists, insert, select

from control.db import in_batches
from control.erasures import fences
from control.errors import Problem
from control.ids import new_id
from control.ledger import disposal, history
from control.ledger.descent import with_descendants
from control.ledger.models import (
    banks,
    lineage,
    memories,
    pending_scrubs,
    revisions,
    terms,
    vectors,
)
from control.purposes.models import consents
from control.transaction import SYSTEM, Tx
from control.warden import Warden
from stores.contract import Person, Reading, Record, Store

# Shows in the receipt, in case the command was pointed at the wrong data folder.
_NEVER_USED = "This data folder has never held a governed memory of the tenant."


class LedgerStore(Store):
    purges = True
    leftovers = "the key store's files"

    def __init__(self, warden: Warden) -> None:
        self._warden = warden

    def _session(self) -> AbstractContextManager[None]:
        return nullcontext()

    def _find(self, person: Person) -> list[Record]:
        with self._warden.read(person.tenant) as tx:
            return _records(tx, _key_ids(tx, person))

    def _delete(self, person: Person) -> None:
        with self._warden.write(person.tenant, SYSTEM) as tx:
            _delete_rows(tx, _key_ids(tx, person))
        # Only once the rows are gone: until then the key is how a repeat finds them.
        with self._warden.write(person.tenant, SYSTEM) as tx:
            for owner in map(tx.keys.subject_owner, person.subjects):
                if key := tx.keys.find(owner):
                    tx.keys.destroy(owner)
                    tx.keys.journal("key_destroyed", key_id=key.id)
                    tx.record("subject.key_destroyed", owner=owner)

    def _purge(self) -> list[str]:
        data, unreached = self._warden.data, []
        if not self._warden.key_store.database.scrub():
            unreached.append("the key store's old row versions and write-ahead log")
        with data.read() as connection:
            pending = list(connection.scalars(select(pending_scrubs.c.id)))
        if pending and not data.scrub():
            unreached.append("the database's old row versions and write-ahead log")
        elif pending:
            with data.write() as connection:
                for ids in in_batches(pending):
                    connection.execute(delete(pending_scrubs).where(pending_scrubs.c.id.in_(ids)))
        return unreached

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        with self._warden.read(person.tenant) as tx:
            owned = _records(tx, _key_ids(tx, person))
            if not owned and not saved_ids:
                # Owners are found through the key store, so it must know a bystander's key.
                anyone = select(revisions.c.key_id).filter_by(tenant_id=tx.tenant).limit(1)
                for key_id in tx.db.scalars(anyone):
                    tx.keys.by_id(key_id)
                if not tx.db.execute(select(banks).filter_by(tenant_id=tx.tenant).limit(1)).first():
                    return Reading([], [], [], remark=_NEVER_USED)
            if _live_keys(tx, person):  # while her key lives, any copy of her rows can be read
                return Reading(owned, [Record(saved) for saved in saved_ids], [])
            return Reading(owned, _still_there(tx, saved_ids), [])

    def _explain(self, error: Exception) -> str:
        return error.detail if isinstance(error, Problem) else super()._explain(error)


def _live_keys(tx: Tx, person: Person) -> set[int]:
    keys = (tx.keys.find(tx.keys.subject_owner(subject)) for subject in person.subjects)
    return {key.id for key in keys if key}


def _key_ids(tx: Tx, person: Person) -> set[int]:
    """Her keys' ids. The fence remembers them after the keys are destroyed."""
    fenced = {fence.key_id for fence in fences.around(tx, person.subjects)}
    return _live_keys(tx, person) | (fenced - {None})


def _own_and_derived(tx: Tx, key_ids: set[int]) -> tuple[set[int], set[int]]:
    own = set(tx.db.scalars(select(revisions.c.id).where(revisions.c.key_id.in_(key_ids))))
    return own, with_descendants(tx, own) - own


def _records(tx: Tx, key_ids: set[int]) -> list[Record]:
    """Her memories, as `id`, and others' revisions that derive from them, as `id@number`."""
    ids = list(tx.db.scalars(select(memories.c.id).where(memories.c.key_id.in_(key_ids))))
    for batch in in_batches(_own_and_derived(tx, key_ids)[1]):
        derived = select(*revisions.c["memory_id", "number"]).where(revisions.c.id.in_(batch))
        ids += [f"{memory}@{number}" for memory, number in tx.db.execute(derived)]
    return [Record(each) for each in ids]


def _still_there(tx: Tx, saved_ids: Collection[str]) -> list[Record]:
    present = set()
    for batch in in_batches({saved.partition("@")[0] for saved in saved_ids}):
        query = select(*revisions.c["memory_id", "number"]).where(revisions.c.memory_id.in_(batch))
        for memory, number in tx.db.execute(query):
            present |= {memory, f"{memory}@{number}"}
    return [Record(saved) for saved in saved_ids if saved in present]


def _delete_rows(tx: Tx, key_ids: set[int]) -> None:
    own, derived = _own_and_derived(tx, key_ids)
    consents_deleted = tx.db.execute(
        delete(consents).where(consents.c.key_id.in_(key_ids))
    ).rowcount
    if not own and not consents_deleted:
        return
    position = tx.record(
        "ledger.erased", revisions=len(own), derived=len(derived), consents=consents_deleted
    )
    # A memory of someone else's falls back on its last revision that owes nothing to her.
    history.apply(tx, history.plan(tx, dict.fromkeys(own | derived, False)), position)
    for ids in in_batches(own | derived):
        tx.db.execute(delete(lineage).where(lineage.c.revision_id.in_(ids)))
    for table in (terms, vectors, revisions, memories):
        tx.db.execute(delete(table).where(table.c.key_id.in_(key_ids)))
    if derived:
        _delete_derived(tx, derived)
        tx.db.execute(insert(pending_scrubs).values(id=new_id("scr")))


def _delete_derived(tx: Tx, revision_ids: Iterable[int]) -> None:
    for ids in in_batches(revision_ids):
        disposal.unindex(tx, ids)
        gone = delete(revisions).where(revisions.c.id.in_(ids)).returning(revisions.c.memory_id)
        touched = memories.c.id.in_(set(tx.db.scalars(gone)))
        unused = ~exists().where(revisions.c.memory_id == memories.c.id)
        tx.db.execute(delete(memories).where(touched, unused))
