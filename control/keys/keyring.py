"""One tenant's keys, for the length of one transaction. No subject's key is cached beyond it."""

import json
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from sqlalchemy import Select, and_, bindparam, delete, insert, select

from control.keys.cipher import Context, Key, key_unavailable
from control.keys.models import data_keys, journal, tenant_keys
from control.keys.store import KeyStore, TenantKeys


def _by(column: str) -> Select[Any]:
    """A data key, read in one statement with the state of the tenant key that wraps it."""
    match = and_(
        data_keys.c.tenant_id == tenant_keys.c.tenant_id, data_keys.c[column] == bindparam("value")
    )
    return (
        select(*tenant_keys.c["kms_key_id", "state"], *data_keys.c["id", "owner", "wrapped"])
        .select_from(tenant_keys.outerjoin(data_keys, match))
        .where(tenant_keys.c.tenant_id == bindparam("tenant"))
    )


_BY_OWNER, _BY_ID = _by("owner"), _by("id")


def wrapped_as(key_id: int, owner: str) -> Context:
    return ("data key", key_id, owner)


@dataclass(frozen=True)
class OwnedKey:
    id: int
    key: Key


class Keyring:
    def __init__(self, store: KeyStore, tenant: str) -> None:
        self.store = store
        self._tenant = tenant
        self._known: dict[str, OwnedKey | None] = {}
        self._new_keys: list[tuple[str, OwnedKey]] = []
        self._new_entries: list[dict[str, Any]] = []
        self._doomed: list[str] = []

    @property
    def index_key(self) -> Key:
        return self._keys.index

    def subject_hash(self, subject: str) -> str:
        return self.index_key.digest("subject", subject.encode()).hex()

    def source_hash(self, source_id: str) -> str:
        return self.index_key.digest("source", source_id.encode()).hex()

    def subject_owner(self, subject: str) -> str:
        return self.hashed_subject_owner(self.subject_hash(subject))

    def hashed_subject_owner(self, subject_hash: str) -> str:
        return f"subject:{subject_hash}"

    def memory_owner(self, bank: str, subject: str | None) -> str:
        """A memory about nobody is sealed under its bank's key."""
        return f"bank:{bank}" if subject is None else self.subject_owner(subject)

    def find(self, owner: str) -> OwnedKey | None:
        if owner not in self._known:
            self._known[owner] = self._load(_BY_OWNER, owner)
        return self._known[owner]

    def of_subjects(self, subjects: Iterable[str]) -> dict[int, OwnedKey]:
        return self._existing(map(self.subject_owner, subjects))

    def in_scope(self, bank: str, subject: str | None) -> dict[int, OwnedKey]:
        """The keys of a subject's memories and of the bank's shared ones."""
        return self._existing(self.memory_owner(bank, each) for each in {subject, None})

    def _existing(self, owners: Iterable[str]) -> dict[int, OwnedKey]:
        return {key.id: key for key in map(self.find, owners) if key}

    def by_id(self, key_id: int) -> Key:
        known = (each for each in self._known.values() if each and each.id == key_id)
        if found := next(known, None) or self._load(_BY_ID, key_id):
            return found.key
        raise key_unavailable()

    def find_or_create(self, owner: str) -> OwnedKey:
        if found := self.find(owner):
            return found
        created = self._known[owner] = OwnedKey(secrets.randbits(63), Key.generate())
        self._new_keys.append((owner, created))
        return created

    def destroy(self, owner: str) -> None:
        """The key's bytes stay in the key store's files until those are scrubbed."""
        self._known[owner] = None
        self._doomed.append(owner)

    def journal(self, kind: str, **facts: object) -> None:
        entry = {"kind": kind, "facts": json.dumps(facts), "at": datetime.now(UTC)}
        self._new_entries.append({"tenant_id": self._tenant, **entry})

    def flush(self) -> None:
        if not (self._new_keys or self._new_entries or self._doomed):
            return
        rows = [self._row(owner, owned) for owner, owned in self._new_keys]
        with self.store.database.write() as connection:
            if rows:  # the tenant's lock keeps a rotation out, unless its connection was lost
                held = {"tenant_id": self._tenant, "kms_key_id": self._keys.kms_key_id}
                same = select(tenant_keys.c.state).filter_by(**held).with_for_update(read=True)
                if connection.scalar(same) != "enabled":
                    raise key_unavailable("The tenant's key has just changed. Try again.")
            for owner in self._doomed:
                connection.execute(delete(data_keys).filter_by(tenant_id=self._tenant, owner=owner))
            for table, new in ((data_keys, rows), (journal, self._new_entries)):
                if new:
                    connection.execute(insert(table), new)

    @cached_property
    def _keys(self) -> TenantKeys:
        return self.store.tenant_keys(self._tenant)

    def _row(self, owner: str, owned: OwnedKey) -> dict[str, Any]:
        return {
            "id": owned.id,
            "tenant_id": self._tenant,
            "owner": owner,
            "wrapped": self._keys.wrapping.seal(owned.key.secret, wrapped_as(owned.id, owner)),
            "created_at": datetime.now(UTC),
        }

    def _load(self, query: Select[Any], value: str | int) -> OwnedKey | None:
        keys = self._keys
        with self.store.database.read() as connection:
            row = connection.execute(query, {"tenant": self._tenant, "value": value}).one()
        if (row.kms_key_id, row.state) != (keys.kms_key_id, "enabled"):
            del self._keys  # it was rotated or stopped while this transaction was reading
            return self._load(query, value)
        if row.id is None:
            return None
        secret = keys.wrapping.unseal(row.wrapped, wrapped_as(row.id, row.owner))
        return OwnedKey(row.id, Key(secret))
