"""One tenant's keys, for the length of one transaction. Those that agents' requests use are also
cached, until the tenant's next bar. Destroying a key is one."""

import json
import secrets
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from sqlalchemy import ColumnElement, and_, bindparam, delete, func, insert, select, update

from control.base import clock
from control.base.db import in_batches
from control.base.prepared import Prepared, one_of
from control.core.keys.cipher import Context, Key, key_unavailable
from control.core.keys.guessing import usual_spellings
from control.core.keys.models import SUPERSEDED, data_keys, journal, key_links, tenant_keys
from control.core.keys.store import KeyStore, TenantKeys
from stores.identifiers import canonical, value_of

MAX_OPEN_KEYS = 50_000
KEY_BYTES = 2500  # with its cipher and its hasher
_BANK = "bank:"


def _by(wanted: ColumnElement[bool], tenant: ColumnElement[str]) -> Prepared[Any]:
    """Data keys, read in one statement with the state of the tenant key that wraps them."""
    match = and_(tenant == tenant_keys.c.tenant_id, wanted)
    columns = data_keys.c["id", "owner", "wrapped", "sealed_name"]
    return Prepared(
        select(*tenant_keys.c["kms_key_id", "state"], *columns)
        .select_from(tenant_keys.outerjoin(data_keys, match))
        .where(tenant_keys.c.tenant_id == bindparam("tenant"))
    )


_BY_OWNERS = _by(one_of(data_keys.c.owner, "value"), data_keys.c.tenant_id)
# Given the bare column, SQLite would go through all of the tenant's keys by its index.
_BY_IDS = _by(one_of(data_keys.c.id, "value"), data_keys.c.tenant_id + "")
_COUNT = Prepared(select(func.count()).where(one_of(data_keys.c.id, "ids")))
_NAME = update(data_keys).where(data_keys.c.id == bindparam("key_id"))


def wrapped_as(key_id: int, owner: str) -> Context:
    return ("data key", key_id, owner)


@dataclass(frozen=True)
class OwnedKey:
    id: int
    key: Key
    sealed_name: bytes | None = None


class Keyring:
    def __init__(self, store: KeyStore, tenant: str) -> None:
        self.store = store
        self._tenant, self._cache = tenant, store.remembered
        self._known: dict[str, OwnedKey | None] = {}
        self._opened: dict[int, Key] = {}
        self._new_links: list[dict[str, Any]] = []
        self._new_keys: list[tuple[str, OwnedKey]] = []
        self._new_names: dict[int, dict[str, Any]] = {}
        self._new_entries: dict[str | int, dict[str, Any]] = {}  # by `about`, or in order
        self._doomed: list[str] = []
        self._from_cache: set[int] = set()
        self._written_under: set[int] = set()

    @property
    def index_key(self) -> Key:
        return self._keys.index

    @cached_property
    def is_locked(self) -> bool:
        """Whether to make do without opening anything. Only a restore may: all else fails."""
        return False

    def needs_the_kms(self) -> bool:
        """Whether using any key would mean asking it. Call it while the store is `keeping`."""
        if isinstance(answer := self.store.at_hand(self._tenant), TenantKeys):
            self._keys = answer
        return answer is None

    def subject_hash(self, subject: str) -> str:
        return self.index_key.digest("subject", subject.encode()).hex()

    def canonical_hash(self, subject: str) -> str:
        return self.subject_hash(canonical(subject))

    def value_hash(self, subject: str) -> str:
        """The same for every spelling, and for every type."""
        return self.subject_hash(value_of(canonical(subject)))

    def usual_hashes(self, subject: str) -> list[str]:
        """Its own comes first, and then that of its canonical form."""
        return list(map(self.subject_hash, usual_spellings(subject)))

    def source_hash(self, source_id: str) -> str:
        return self.index_key.digest("source", source_id.encode()).hex()

    def subject_owner(self, subject: str) -> str:
        return self.hashed_subject_owner(self.subject_hash(subject))

    def hashed_subject_owner(self, subject_hash: str) -> str:
        return f"subject:{subject_hash}"

    def memory_owner(self, bank: str, subject: str | None) -> str:
        """A memory about nobody is sealed under its bank's key."""
        return _BANK + bank if subject is None else self.subject_owner(subject)

    def find(self, owner: str) -> OwnedKey | None:
        if owner not in self._known:
            self.look_up([owner])
        return self._known[owner]

    def look_up(self, owners: Iterable[str]) -> None:
        """Read these ahead of `find`, with one query for thousands."""
        unknown = {each for each in owners if each not in self._known}
        for owner in unknown:
            if owned := self._cached(owner):
                self._known[owner], self._opened[owned.id] = owned, owned.key
        for some in in_batches(each for each in unknown if each not in self._known):
            self._known |= dict.fromkeys(some) | self._load(_BY_OWNERS, some)

    def of_subjects(self, subjects: Iterable[str]) -> dict[int, OwnedKey]:
        return self._existing(map(self.subject_owner, subjects))

    def in_scope(self, bank: str, subject: str | None) -> dict[int, OwnedKey]:
        """The keys of a subject's memories and of the bank's shared ones."""
        shared, owners = self.memory_owner(bank, None), []
        if subject is not None:
            owners.append(self.subject_owner(subject))
        # Most banks have none. The first shared memory of a bank raises the tenant's counter.
        if not self._cache.get(("no key", shared)):
            owners.append(shared)
        found = self._existing(owners)
        if shared in owners and not self._known[shared]:
            self._cache.put(("no key", shared), True)
        return found

    def _existing(self, owners: Iterable[str]) -> dict[int, OwnedKey]:
        wanted = list(owners)
        self.look_up(wanted)
        return {key.id: key for key in map(self.find, wanted) if key}

    def by_id(self, key_id: int) -> Key:
        if found := self._opened.get(key_id) or self.by_ids([key_id]).get(key_id):
            return found
        raise key_unavailable()

    def by_ids(self, key_ids: Iterable[int]) -> dict[int, Key]:
        """Those of them that exist, with one query for thousands."""
        wanted = set(key_ids)
        cached = filter(None, map(self._cached, wanted.difference(self._opened)))
        self._opened.update((each.id, each.key) for each in cached)
        for ids in in_batches([each for each in wanted if each not in self._opened]):
            self._load(_BY_IDS, ids)
        return {each: self._opened[each] for each in wanted if each in self._opened}

    def ids_by_value(self, value_hashes: Collection[str]) -> set[int]:
        """It opens no key. Ask `naming.key_ids`, which also finds the keys that are older."""
        found = {each for each, new in self._new_names.items() if new["value_hash"] in value_hashes}
        ours = select(data_keys.c.id).filter_by(tenant_id=self._tenant)
        with self.store.database.read() as connection:
            for some in in_batches(value_hashes):
                found.update(connection.scalars(ours.where(data_keys.c.value_hash.in_(some))))
        return found

    def ids_by_hash(self, subject_hashes: Iterable[str]) -> set[int]:
        """Of the keys of exactly these names. It opens no key."""
        ours = select(data_keys.c.id).filter_by(tenant_id=self._tenant)
        batches = in_batches(map(self.hashed_subject_owner, subject_hashes))
        with self.store.database.read() as connection:
            queries = (ours.where(data_keys.c.owner.in_(some)) for some in batches)
            return {each for query in queries for each in connection.scalars(query)}

    def values_of(self, subject_hashes: Iterable[str]) -> dict[str, str]:
        """The value's hash for each of those that has a key with a name. It opens no key."""
        hashes = {self.hashed_subject_owner(each): each for each in subject_hashes}
        ours = select(*data_keys.c["owner", "value_hash"]).filter_by(tenant_id=self._tenant)
        with self.store.database.read() as connection:
            queries = (ours.where(data_keys.c.owner.in_(some)) for some in in_batches(hashes))
            rows = [row for query in queries for row in connection.execute(query)]
        return {hashes[owner]: value_hash for owner, value_hash in rows if value_hash}

    def names(self, key_ids: Iterable[int]) -> dict[int, str]:
        """Of the subjects whose keys these are."""
        keys = (key for ids in in_batches(key_ids) for key in self._load(_BY_IDS, ids).values())
        return {
            each.id: each.key.unseal(each.sealed_name, ("name", each.id)).decode()
            for each in keys
            if each.sealed_name
        }

    def close_some(self) -> None:
        """For a read of many owners' rows, which would otherwise keep all of their keys."""
        if len(self._opened) > MAX_OPEN_KEYS and not self._new_keys:
            self._opened.clear()
            self._known.clear()

    def subject_key(self, subject: str) -> OwnedKey:
        """Finds or creates it, and sees to it that the subject's other spellings lead to it."""
        owner = self.subject_owner(subject)
        owned = self.find_or_create(owner)
        if owned.sealed_name is None:
            sealed = owned.key.seal(subject.encode(), ("name", owned.id))
            owned = self._known[owner] = replace(owned, sealed_name=sealed)
            named = {"value_hash": self.value_hash(subject), "sealed_name": sealed}
            self._new_names[owned.id] = named
        return owned

    def memory_key(self, bank: str, subject: str | None) -> OwnedKey:
        """To write under."""
        if subject is None:
            owned = self.find_or_create(self.memory_owner(bank, None))
        else:
            owned = self.subject_key(subject)
        self._written_under.add(owned.id)
        return owned

    def find_or_create(self, owner: str, joins: Iterable[int] = ()) -> OwnedKey:
        return self.find(owner) or self.create(owner, joins)

    def create(self, owner: str, joins: Iterable[int] = ()) -> OwnedKey:
        """For an owner that cannot have a key yet."""
        created = self._known[owner] = OwnedKey(secrets.randbits(63), Key.generate())
        self._opened[created.id] = created.key
        self._new_keys.append((owner, created))
        link = {"tenant_id": self._tenant, "key_id": created.id}
        self._new_links += ({**link, "parent_id": each} for each in joins)
        return created

    def destroy(self, owner: str) -> None:
        """The key's bytes stay in the key store's files until those are scrubbed."""
        if known := self._known.get(owner):
            del self._opened[known.id]
        self._known[owner] = None
        self._doomed.append(owner)
        self._cache.bar()

    def shred(self, owner: str, key_id: int) -> None:
        """Destroy a key, and have a restore delete whatever it sealed."""
        self.destroy(owner)
        self.journal("key_destroyed", key_id=key_id)

    def journal(self, kind: str, **facts: object) -> None:
        self.journal_latest(None, kind, facts)

    def journal_latest(self, about: str | None, kind: str, facts: Mapping[str, object]) -> None:
        """It supersedes the earlier entry that is about the same."""
        self._cache.bar()  # whatever must outlive a restore may forbid something
        entry = {"kind": kind, "facts": json.dumps(facts), "at": clock.now(), "about": about}
        self._new_entries[about or len(self._new_entries)] = {"tenant_id": self._tenant, **entry}

    @property
    def has_journaled(self) -> bool:
        return bool(self._new_entries)

    def flush(self) -> None:
        self._confirm_cached()
        if not (self._new_keys or self._new_names or self._new_entries or self._doomed):
            return
        rows = [self._row(owner, owned) for owner, owned in self._new_keys]
        older = sorted(self._new_names.keys() - {row["id"] for row in rows})
        with self.store.database.write() as connection:
            if rows:  # the tenant's lock keeps a rotation out, unless its connection was lost
                held = {"tenant_id": self._tenant, "kms_key_id": self._keys.kms_key_id}
                same = select(tenant_keys.c.state).filter_by(**held).with_for_update(read=True)
                if connection.scalar(same) != "enabled":
                    self._cache.distrust()
                    raise key_unavailable("The tenant's key has just changed. Try again.")
            for owner in self._doomed:
                connection.execute(delete(data_keys).filter_by(tenant_id=self._tenant, owner=owner))
            entries = list(self._new_entries.values())
            earlier = update(journal).filter_by(tenant_id=self._tenant).values(SUPERSEDED)
            for some in in_batches(each["about"] for each in entries if each["about"]):
                connection.execute(earlier.where(journal.c.about.in_(some)))
            added = {data_keys: rows, key_links: self._new_links, journal: entries}
            for table, new in added.items():
                if new:
                    connection.execute(insert(table), new)
            if older:
                connection.execute(_NAME, [{"key_id": i, **self._new_names[i]} for i in older])

    @cached_property
    def _keys(self) -> TenantKeys:
        return self.store.tenant_keys(self._tenant)

    def _row(self, owner: str, owned: OwnedKey) -> dict[str, Any]:
        return {
            "id": owned.id,
            "tenant_id": self._tenant,
            "owner": owner,
            "wrapped": self._keys.wrapping.seal(owned.key.secret, wrapped_as(owned.id, owner)),
            "created_at": clock.now(),
            **self._new_names.get(owned.id, {"value_hash": None, "sealed_name": None}),
        }

    def _load(self, query: Prepared[Any], value: list[int] | list[str]) -> dict[str, OwnedKey]:
        keys = self._keys
        with self.store.database.read() as connection:
            rows = query.all(connection, {"tenant": self._tenant, "value": value})
        if (rows[0].kms_key_id, rows[0].state) != (keys.kms_key_id, "enabled"):
            del self._keys  # it was rotated or stopped while this transaction was reading
            self._cache.distrust()
            return self._load(query, value)
        found = {}
        for row in rows:
            if row.id is not None:
                key = Key(keys.wrapping.unseal(row.wrapped, wrapped_as(row.id, row.owner)))
                found[row.owner] = OwnedKey(row.id, key, row.sealed_name)
        self._opened.update((each.id, each.key) for each in found.values())
        for owner, owned in found.items() if self._cache.is_on else ():
            self._cache.put(("key", owned.id), owned, KEY_BYTES)
            if owner.startswith(_BANK) or owned.sealed_name:  # those that `memory_key` gives
                self._cache.put(("key", owner), owned, KEY_BYTES)
        return found

    def _cached(self, name_or_id: str | int) -> OwnedKey | None:
        owned: OwnedKey | None = self._cache.get(("key", name_or_id))
        if owned and self._keys:  # only while the KMS's answer lasts
            self._from_cache.add(owned.id)
            return owned
        return None

    def _confirm_cached(self) -> None:
        """A crash between the two commits can destroy a key and leave the counter as it was.
        Whatever was then sealed under it would be lost."""
        if ids := self._from_cache & self._written_under:
            with self.store.database.read() as connection:
                if _COUNT.scalar(connection, {"ids": ids}) != len(ids):
                    self._cache.distrust()
                    raise key_unavailable("A key has just been destroyed. Try again.")
