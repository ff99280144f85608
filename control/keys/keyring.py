"""One tenant's keys, for the length of one transaction. No subject's key is cached beyond it."""

import json
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Select, bindparam, delete, insert, select

from control.keys.cipher import Key, key_unavailable
from control.keys.models import data_keys, journal
from control.keys.store import KeyStore

_OF_TENANT = select(data_keys).where(data_keys.c.tenant_id == bindparam("tenant"))
_BY_OWNER = _OF_TENANT.where(data_keys.c.owner == bindparam("value"))
_BY_ID = _OF_TENANT.where(data_keys.c.id == bindparam("value"))


@dataclass(frozen=True)
class OwnedKey:
    id: int
    key: Key


class Keyring:
    def __init__(self, store: KeyStore, tenant: str) -> None:
        self._store = store
        self._tenant = tenant
        self._known: dict[str, OwnedKey | None] = {}
        self._new_keys: list[dict[str, Any]] = []
        self._new_entries: list[dict[str, Any]] = []
        self._doomed: list[str] = []

    @property
    def index_key(self) -> Key:
        return self._store.tenant_keys(self._tenant).index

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

    def by_id(self, key_id: int) -> Key:
        known = (each for each in self._known.values() if each and each.id == key_id)
        if found := next(known, None) or self._load(_BY_ID, key_id):
            return found.key
        raise key_unavailable()

    def find_or_create(self, owner: str) -> OwnedKey:
        if found := self.find(owner):
            return found
        created = self._known[owner] = OwnedKey(secrets.randbits(63), Key.generate())
        wrapping = self._store.tenant_keys(self._tenant).wrapping
        self._new_keys.append(
            {
                "id": created.id,
                "tenant_id": self._tenant,
                "owner": owner,
                "wrapped": wrapping.seal(created.key.secret, ("data key", created.id, owner)),
                "created_at": datetime.now(UTC),
            }
        )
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
        with self._store.database.write() as connection:
            for owner in self._doomed:
                connection.execute(delete(data_keys).filter_by(tenant_id=self._tenant, owner=owner))
            for table, rows in ((data_keys, self._new_keys), (journal, self._new_entries)):
                if rows:
                    connection.execute(insert(table), rows)

    def _load(self, query: Select[Any], value: str | int) -> OwnedKey | None:
        wrapping = self._store.tenant_keys(self._tenant).wrapping
        with self._store.database.read() as connection:
            row = connection.execute(query, {"tenant": self._tenant, "value": value}).first()
        if row is None:
            return None
        return OwnedKey(row.id, Key(wrapping.unseal(row.wrapped, ("data key", row.id, row.owner))))
