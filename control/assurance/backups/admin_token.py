"""The installation's admin token belongs to no tenant, and must not be brought back once replaced.
The journal therefore keeps the hash of each one."""

import json
from datetime import datetime

from sqlalchemy import Connection, delete, insert, select

from control.access.tokens.models import tokens
from control.base import clock
from control.base.db import Database
from control.core.keys.models import journal
from control.core.keys.store import KeyStore

NO_TENANT = ""
_ENTRY = {"tenant_id": NO_TENANT, "kind": "admin_token"}
_INSTALLED = select(tokens).filter_by(tenant_id=None)


def keep_newest(database: Database, key_store: KeyStore) -> None:
    """Make the data and the journal agree, whichever is behind."""
    with database.read() as data:
        installed = data.scalar(_INSTALLED.with_only_columns(tokens.c.id))
    if installed != next(reversed(_journaled(key_store)), None):
        with database.write() as data:
            settle(key_store, data)


def settle(key_store: KeyStore, data: Connection) -> None:
    installed, known = data.execute(_INSTALLED).first(), _journaled(key_store)
    latest = next(reversed(known), None)
    if installed and installed.id not in known and installed.id > (latest or ""):  # ids sort by age
        facts = json.dumps({"token": installed.id, "hash": installed.secret_hash.hex()})
        with key_store.database.write() as keys:
            keys.execute(insert(journal).values(**_ENTRY, facts=facts, at=clock.now()))
    elif latest and not (installed and installed.id == latest):
        secret_hash, created_at = known[latest]
        data.execute(delete(tokens).filter_by(tenant_id=None))
        row = {"id": latest, "secret_hash": secret_hash, "created_at": created_at}
        scope: dict[str, list[str]] = {"banks": [], "purposes": [], "source_kinds": []}
        data.execute(insert(tokens).values(**row, **scope, name="admin", role="admin"))


def _journaled(key_store: KeyStore) -> dict[str, tuple[bytes, datetime]]:
    with key_store.database.read() as keys:
        rows = keys.execute(select(journal).filter_by(**_ENTRY).order_by(journal.c.seq))
        entries = [(json.loads(row.facts), row.at) for row in rows]
    return {facts["token"]: (bytes.fromhex(facts["hash"]), at) for facts, at in entries}
