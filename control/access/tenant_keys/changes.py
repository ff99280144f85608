"""Changes to a tenant's row in the key store. Each commits there with its journal entry."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from control.base.errors import Problem
from control.base.rows import fetch
from control.core.keys.cipher import Key
from control.core.keys.keyring import wrapped_as
from control.core.keys.models import (
    DataKeyRow,
    TenantKeyRow,
    data_keys,
    journal,
    key_links,
    retired_keys,
    tenant_keys,
)
from control.core.keys.store import STOPPED
from control.core.transaction import Tx

_KEYS_PER_STATEMENT = 2000
_REWRAP = update(data_keys).where(data_keys.c.id == bindparam("key_id"))


def require_state(row: TenantKeyRow, *allowed: str) -> None:
    if row.state not in allowed:
        code = "key_disabled" if row.state == "disabled" else "key_removed"
        raise Problem(409, code, STOPPED[row.state])


def add(tx: Tx, values: dict[str, Any]) -> dict[str, object]:
    """Gives the facts for the event of the tenant's creation."""
    facts = _named(values)
    with tx.keys.store.database.write() as connection:
        connection.execute(insert(tenant_keys).values(tenant_id=tx.tenant, **values))
        _journal(tx, connection, "created", facts)
    return facts


def set_state(tx: Tx, state: str) -> None:
    with _changing(tx, state) as (connection, row):
        require_state(row, "enabled", "disabled")
        _update(connection, row, state=state)


def replace(tx: Tx, old_key_id: str, old: Key, new: Key, values: dict[str, Any]) -> None:
    """All in one transaction, so every data key is always under the tenant key beside it."""
    with _changing(tx, "rotated", **_named(values)) as (connection, row):
        require_state(row, "enabled")
        if row.kms_key_id != old_key_id:
            raise Problem(409, "key_changed", "Another request rotated the key meanwhile.")
        _rewrap(connection, tx.tenant, old, new)
        _update(connection, row, **values)
        _retire(tx, connection, row)


def wipe(tx: Tx) -> None:
    with _changing(tx, "removed") as (connection, row):
        for table in (data_keys, key_links):
            connection.execute(delete(table).filter_by(tenant_id=tx.tenant))
        _update(connection, row, state="wiped", wrapped=b"", wrapped_index_key=b"")
        if row.state != "wiped":
            _retire(tx, connection, row)
        # Also any key whose deletion was cancelled at the KMS.
        alive = update(retired_keys).filter_by(tenant_id=tx.tenant, brought=False)
        alive = alive.where(retired_keys.c.state != "destroyed")
        connection.execute(alive.values(state="retiring"))


@contextmanager
def _changing(tx: Tx, change: str, **facts: object) -> Iterator[tuple[Connection, TenantKeyRow]]:
    tx.record(f"key.{change}", **facts)
    tx.log.flush()  # first, so that no change is made whose event cannot be written
    with tx.keys.store.database.write() as connection:
        locked = select(tenant_keys).filter_by(tenant_id=tx.tenant).with_for_update()
        yield connection, fetch(connection, TenantKeyRow, locked).one()
        _journal(tx, connection, change, facts)


def _journal(tx: Tx, connection: Connection, change: str, facts: dict[str, object]) -> None:
    entry = {"kind": f"tenant_key_{change}", "facts": json.dumps(facts), "at": tx.now}
    connection.execute(insert(journal).values(tenant_id=tx.tenant, **entry))


def _named(values: dict[str, Any]) -> dict[str, object]:
    brought = values["origin"] == "brought"
    return {"provider": values["kms_provider"], "key_id": values["kms_key_id"], "brought": brought}


def _update(connection: Connection, row: TenantKeyRow, **values: object) -> None:
    connection.execute(update(tenant_keys).filter_by(tenant_id=row.tenant_id).values(values))


def _retire(tx: Tx, connection: Connection, row: TenantKeyRow) -> None:
    connection.execute(
        insert(retired_keys).values(
            kms_key_id=row.kms_key_id,
            kms_provider=row.kms_provider,
            tenant_id=row.tenant_id,
            brought=row.origin == "brought",
            state="retiring",
            retired_at=tx.now,
        )
    )


def _rewrap(connection: Connection, tenant: str, old: Key, new: Key) -> None:
    def rewrapped(row: DataKeyRow) -> dict[str, object]:
        context = wrapped_as(row.id, row.owner)
        return {"key_id": row.id, "wrapped": new.seal(old.unseal(row.wrapped, context), context)}

    page = select(data_keys).filter_by(tenant_id=tenant)
    page, after = page.order_by(data_keys.c.owner).limit(_KEYS_PER_STATEMENT), ""
    while rows := fetch(connection, DataKeyRow, page.where(data_keys.c.owner > after)).all():
        connection.execute(_REWRAP, [rewrapped(row) for row in rows])
        after = rows[-1].owner
