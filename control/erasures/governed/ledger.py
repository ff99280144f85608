"""The ledger as one more store to erase from.

A person's own revisions are deleted and their key destroyed, which also ends every copy of them.
So are the revisions that derive from these, and their joint keys. Their terms are hashed under
other keys, so the database's files are scrubbed. A revision under a legal hold stays, with its
key. The subject's records in the snapshots and the quarantine of attached stores are under that
key, and go too, as do those that were copied before their store's `identifier` or `layout` was set.
"""

from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractContextManager, nullcontext

from sqlalchemy import Select, delete, select, union_all

from control.access.tenant_keys.status import shredding_remark
from control.base.db import in_batches
from control.base.errors import Problem
from control.core.holder import Holder, Owners
from control.core.revisions.models import banks, pending_scrubs, revisions
from control.core.transaction import SYSTEM, Tx
from control.core.warden import Warden
from control.memory.ledger import joint_keys
from control.recovery.scans.models import findings, scans
from control.recovery.store_snapshots import erasing as copies
from control.recovery.store_snapshots.earlier import EarlierCopies, Rows
from control.rules import spellings
from control.rules.fences import fences
from control.rules.holds import service as holds
from erase.links.lookups import is_email
from erase.links.trail import trail_of
from stores.contract import LEGAL_HOLD, Person, Reading, Record, Store
from stores.identifiers import SUBJECT, type_of, value_of

_SAMPLE = 2000
# Shows in the receipt, in case the command was pointed at the wrong data folder.
_NEVER_USED = "This data folder has never held a governed memory of the tenant."
_NO_SUBJECT = "governed memory is kept by subject, and none was given; add --subject"
_UNDER_THE_ADDRESS = "the address given is itself a subject here; add it with --subject"
_SPELT_OTHERWISE = "another spelling of the subject has a key, so ask for the erasure again"


class LedgerStore(Store):
    purges = True
    leftovers = "the key store's files"

    def __init__(self, warden: Warden) -> None:
        self._warden, self._holders = warden, warden.holders
        self._earlier = EarlierCopies(warden.config.settings.stores)

    def some_subjects(self, tenant: str) -> list[str]:
        """Of those who have memories."""
        keys = select(revisions.c.key_id).filter_by(tenant_id=tenant).distinct().limit(_SAMPLE)
        with self._warden.read(tenant) as tx:
            return list(tx.keys.names(tx.db.scalars(keys).all()).values())

    def _session(self) -> AbstractContextManager[None]:
        return nullcontext()

    def _find(self, person: Person) -> list[Record]:
        with self._warden.read(person.tenant) as tx:
            return self._records(tx, self._owners(tx, person))

    def _owners(self, tx: Tx, person: Person) -> Owners:
        names = person.subjects
        return Owners(fences.key_ids(tx, names), names, self._earlier.of(tx, names))

    def _records(self, tx: Tx, owners: Owners) -> list[Record]:
        return [record for holder in self._holders for record in holder.find(tx, owners)]

    def _delete_most(
        self, tenant: str, owners: Callable[[Tx], Owners], is_held: Callable[[Tx], bool]
    ) -> None:
        """In short transactions. A hold that is placed meanwhile keeps all that is left."""
        with self._warden.read(tenant) as tx:
            theirs = owners(tx)
            parts = [part for holder in self._holders for part in holder.parts(tx, theirs)]
        for part in parts:
            with self._warden.write(tenant, SYSTEM) as tx:
                if is_held(tx):
                    return
                part(tx)

    def _delete(self, person: Person) -> None:
        self._delete_most(
            person.tenant,
            lambda tx: Owners(fences.key_ids(tx, person.subjects)),
            lambda tx: holds.covers_person(tx, person.subjects),
        )
        with self._warden.write(person.tenant, SYSTEM) as tx:
            if holds.covers_person(tx, person.subjects):
                return
            earlier = self._earlier.of(tx, person.subjects)
            owners = Owners(fences.key_ids(tx, person.subjects), person.subjects, earlier)
            for holder in self._holders:
                holder.delete(tx, owners)
            self._destroy_emptied(tx, earlier, owners.key_ids)
        # Only once the rows are gone: until then the key is how a repeat finds them.
        with self._warden.write(person.tenant, SYSTEM) as tx:
            if holds.covers_person(tx, person.subjects):
                return
            joint_keys.destroy_spent(tx, fences.key_ids(tx, person.subjects))
            for owner in map(tx.keys.subject_owner, person.subjects):
                if (key := tx.keys.find(owner)) and not _any_has(tx, self._needed(), key.id):
                    _destroy(tx, owner, key.id)

    def _purge(self) -> list[str]:
        with self._warden.lock("scrub"):  # two tenants' would each wait for the other's reader
            return self._scrub()

    def _scrub(self) -> list[str]:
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
            owners = self._owners(tx, person)
            owned, key_ids = self._records(tx, owners), owners.key_ids
            # As for a case that was opened before spellings were told.
            others = set(spellings.spelt_alike(tx, person.subjects)).difference(person.subjects)
            doubts = [_SPELT_OTHERWISE] if tx.keys.of_subjects(others) else []
            doubts += [_UNDER_THE_ADDRESS] * _has_a_namesake(tx, person)
            if not owned and not saved_ids:
                # Owners are found through the key store, so it must know a bystander's key.
                ours = (e.filter_by(tenant_id=tx.tenant) for e in self._needed())
                known = union_all(*(e.where(e.selected_columns[0].is_not(None)) for e in ours))
                for key_id in tx.db.scalars(known.limit(1)):
                    tx.keys.by_id(key_id)
                if not tx.db.execute(select(banks).filter_by(tenant_id=tx.tenant).limit(1)).first():
                    return Reading([], [], doubts, remark=_NEVER_USED)
                doubts += _unnamed(person)
            # While the key lives, any copy of the rows can be read. Only a hold excuses that.
            has_a_key = bool(tx.keys.of_subjects(person.subjects) or joint_keys.spent(tx, key_ids))
            if has_a_key and not owned and holds.covers_person(tx, person.subjects):
                owned = [Record("key", lock=LEGAL_HOLD)]  # the hold came once the rows were gone
            in_the_clear = has_a_key and not any(each.lock for each in owned)
            there = (each.still_there(tx, saved_ids) for each in self._holders)
            ids = set(saved_ids) if in_the_clear else set[str]().union(*there)
            remarks = (copies.remark(saved_ids), shredding_remark(tx))
            return Reading(
                owned,
                [Record(each) for each in ids - {r.id for r in owned}],
                doubts,
                remark=" ".join(filter(None, remarks)),
            )

    def _needed(self) -> list[Select[int]]:
        return [query for holder in self._holders for query in holder.needed_keys()]

    def _destroy_emptied(self, tx: Tx, earlier: Rows, own_keys: Collection[int]) -> None:
        """Together with the rows, as nothing else leads to these keys. The key of session 12's
        earlier copies is user 12's too, and stays if it seals anything else."""
        stores = {row.key_id: row.store for rows in earlier.values() for row in rows.values()}
        for key_id, name in tx.keys.names(stores.keys() - own_keys).items():
            its_scans = select(scans.c.id).filter_by(tenant_id=tx.tenant, store=stores[key_id])
            its_findings = delete(findings).filter_by(key_id=key_id)
            tx.db.execute(its_findings.where(findings.c.scan_id.in_(its_scans)))
            if not _any_has(tx, owners_keys(self._holders), key_id):
                _destroy(tx, tx.keys.subject_owner(name), key_id)

    def _explain(self, error: Exception) -> str:
        return error.detail if isinstance(error, Problem) else super()._explain(error)


def _unnamed(person: Person) -> list[str]:
    """Why it shows nothing that no memory was found, where no subject was given."""
    trail = trail_of(person)
    subjects = [each for each in person.subjects if type_of(each) == SUBJECT]
    if SUBJECT in trail.unsure and all(map(is_email, subjects)):
        return [_NO_SUBJECT, trail.unsure[SUBJECT]]
    return [] if subjects or SUBJECT in trail.lacks else [_NO_SUBJECT]


def _has_a_namesake(tx: Tx, person: Person) -> bool:
    """An agent may have written under the address, and not under the id that it leads to."""
    addresses = {value_of(each) for each in trail_of(person).given if is_email(each)}
    addresses &= set(map(value_of, person.subjects))
    alike = set(spellings.spelt_alike(tx, addresses)) if addresses else set()
    return bool(tx.keys.of_subjects(alike.difference(person.subjects)))


def owners_keys(holders: Iterable[Holder]) -> list[Select[int]]:
    return [select(table.c.key_id) for holder in holders for table in holder.owned]


def _any_has(tx: Tx, queries: Iterable[Select[int]], key_id: int) -> bool:
    having = (each.where(each.selected_columns[0] == key_id) for each in queries)
    return tx.db.scalar(union_all(*having).limit(1)) is not None


def _destroy(tx: Tx, owner: str, key_id: int) -> None:
    tx.keys.shred(owner, key_id)
    tx.record("subject.key_destroyed", owner=owner)
