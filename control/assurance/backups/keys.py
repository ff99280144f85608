"""Restores the key store. It only adds what is missing, so no newer key or decision is lost."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import IO

from sqlalchemy import Connection, Table, delete, exists, func, select, update
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import SQLAlchemyError

from control.assurance.backups import archive, gaps, tables
from control.assurance.backups.admin_token import NO_TENANT
from control.assurance.backups.destroyed import Destroyed
from control.assurance.backups.location import BackupLocation
from control.base.db import Database, in_batches
from control.base.errors import Problem, SetupError
from control.base.rows import fetch
from control.core import serving_lock
from control.core.keys import signing
from control.core.keys.models import (
    SUPERSEDED,
    TenantKeyRow,
    data_keys,
    journal,
    signing_keys,
    tenant_keys,
)
from control.core.keys.store import KeyStore
from control.core.migrations.upgrade import upgrade
from control.core.settings.config import Config
from control.core.tenants import tenants
from control.core.warden import open_databases


@dataclass
class RestoredKeys:
    backed_up_at: datetime
    added: int = 0
    left_out: int = 0  # as they were destroyed since
    useless: list[str] = field(default_factory=list)  # tenants whose keys in it do not open
    gap: gaps.Gap | None = None


def restore(config: Config, location: BackupLocation) -> RestoredKeys:
    with (
        open_databases(config, create=True) as (data, key_store),
        serving_lock.alone(config, data),
        location.reading(config.data_dir) as file,
    ):
        is_lost = _is_unused(key_store)
        live = None if is_lost else _signer(key_store)
        is_known = live and archive.is_signed(file, "keys", live.trusted)
        with _unpacked(file, key_store, config.data_dir) as (heading, backup):
            if not is_known:  # the KMS alone can then vouch for the signing key in the backup
                its_own = _signer(backup)
                archive.verify(file, "keys", its_own.key.public_key())
                if live and live.key.public_key() not in its_own.trusted:  # it is no successor
                    raise archive.refusal()
            restored = RestoredKeys(heading.created_at)
            with data.read() as witness:
                with key_store.database.write() as keys:
                    if is_lost:
                        keys.execute(delete(signing_keys))
                    _merge(backup, keys, witness, restored)
                gaps.notice(key_store, witness)
            restored.gap = gaps.unaccepted(key_store)
    return restored


def _is_unused(key_store: KeyStore) -> bool:
    """A start makes a signing key where there is none."""
    with key_store.database.read() as keys:
        decided = select(journal.c.seq).where(journal.c.tenant_id != NO_TENANT).limit(1)
        return not (keys.scalar(select(tenant_keys.c.tenant_id).limit(1)) or keys.scalar(decided))


def _signer(key_store: KeyStore) -> signing.Signer:
    try:
        signer = signing.current(key_store)
    except Problem:
        raise SetupError(
            "The KMS does not open the signing key. The backup is altered or of another "
            "installation, or the KMS is not the one it was made with. Nothing was changed."
        ) from None
    if signer is None:
        raise archive.refusal()
    return signer


@contextmanager
def _unpacked(
    file: IO[bytes], live: KeyStore, scratch: Path
) -> Iterator[tuple[archive.Heading, KeyStore]]:
    """The backup as a key store of its own, on the same KMS."""
    with (
        tempfile.TemporaryDirectory(dir=scratch, prefix="restoring-") as folder,
        closing(Database(None, Path(folder), Path(folder, "keys.db"))) as database,
    ):
        upgrade(database, "keys")
        heading, lines = archive.read(file, "keys")
        try:
            with database.write() as connection:
                tables.replace(connection, "keys", heading.revision, lines)
        except (LookupError, NameError, SQLAlchemyError, TypeError, ValueError):
            raise archive.refusal() from None
        yield heading, KeyStore(database, live.kms)


def _fits(
    row: TenantKeyRow, live: TenantKeyRow | None, backup: KeyStore, destroyed: Destroyed
) -> bool:
    """Whether the backup's tenant key is still the tenant's."""
    if live:
        return row.wrapped == live.wrapped
    if row.state == "wiped":
        return True  # it holds no key, and keeps the id from being used again
    if destroyed.whole_tenant:
        return False
    try:
        return bool(row.state == "disabled" or backup.open_row(row))
    except Problem:
        return False


def _merge(backup: KeyStore, keys: Connection, data: Connection, restored: RestoredKeys) -> None:
    present = {row.tenant_id: row for row in fetch(keys, TenantKeyRow, select(tenant_keys))}
    with backup.database.read() as old:
        usable: dict[str, Destroyed] = {}
        query = select(tenant_keys).order_by(tenant_keys.c.tenant_id)
        for row in fetch(old, TenantKeyRow, query).all():
            destroyed = Destroyed(row.tenant_id, data, [old, keys])
            if _fits(row, present.get(row.tenant_id), backup, destroyed):
                usable[row.tenant_id] = destroyed
            else:
                restored.useless.append(row.tenant_id)
        if restored.useless and not usable:
            raise SetupError(
                "The backup opens for no tenant: their keys have been rotated, disabled or "
                "destroyed since, or their KMS cannot be reached. Nothing was changed."
            )
        with gaps.announcing(keys, {*usable, *data.scalars(select(tenants.c.id))}):
            _copy(old, keys, usable, restored)
    later = journal.alias()
    is_outdated = exists().where(
        later.c.tenant_id == journal.c.tenant_id,
        later.c.about == journal.c.about,
        later.c.seq > journal.c.seq,
    )
    keys.execute(update(journal).where(is_outdated).values(SUPERSEDED))


def _copy(
    old: Connection, keys: Connection, destroyed: dict[str, Destroyed], restored: RestoredKeys
) -> None:
    def is_wanted(table: str, row: tables.Row) -> bool:
        if table != journal.name and row.get("tenant_id") in restored.useless:
            return False
        if table == data_keys.name:
            is_gone = destroyed[row["tenant_id"]].includes(
                row["id"], row["owner"], row["created_at"]
            )
            restored.left_out += is_gone
            return not is_gone
        return True

    before = _count(keys)
    targets = {table.name: table for table in tables.reflect(keys, "keys")}
    for table in tables.reflect(old, "keys"):
        wanted = (row for row in tables.rows_of(old, table) if is_wanted(table.name, row))
        _add_missing(keys, targets[table.name], wanted)
    restored.added = _count(keys) - before


def _count(keys: Connection) -> int:
    return keys.execute(select(func.count()).select_from(data_keys)).scalar_one()


def _add_missing(keys: Connection, table: Table, rows: Iterable[tables.Row]) -> None:
    add = (sqlite.insert if keys.dialect.name == "sqlite" else postgresql.insert)(table)
    for batch in in_batches(rows, tables.ROWS_AT_ONCE):
        keys.execute(add.on_conflict_do_nothing(), batch)
