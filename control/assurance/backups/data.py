"""Backs up and restores the data. Such a backup holds no key and no journal."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import IO

from sqlalchemy import select
from sqlalchemy.exc import DBAPIError

from control.assurance.backups import archive, catching_up, gaps, keyless, rows, tables
from control.assurance.backups.discarding import Contents
from control.assurance.backups.held import Held
from control.assurance.backups.location import BackupLocation
from control.assurance.backups.omissions import Omissions
from control.assurance.backups.outcome import Drop, Replayed
from control.base import clock
from control.base.db import Database
from control.base.errors import SetupError
from control.core import presence, serving_lock
from control.core.jobs import job_lock
from control.core.keys import signing
from control.core.keys.store import KeyStore
from control.core.migrations.versions import Chain, version_of
from control.core.settings.config import Config
from control.core.tenants import tenants
from control.core.warden import Warden, open_databases
from control.privacy.personal_data import HOLDERS
from control.rules.attachments import service as attachments
from control.rules.holds import service as holds

KEPT_FOLDER = "before-restores"


@dataclass(frozen=True)
class Outlook:
    """What a restore does to the present data, by kind."""

    backed_up_at: datetime
    discarded: Counter[str]
    held: Counter[str]  # newer than the backup too, and carried over


@dataclass(frozen=True)
class Restored:
    outlook: Outlook
    kept_in: str | None  # the backup of the data that was replaced, if there was any
    rows: int
    replayed: Replayed
    gap: gaps.Gap | None


def create(config: Config, location: BackupLocation, chain: Chain = "data") -> archive.Heading:
    """One transaction reads everything, so the server may be running."""
    with open_databases(config) as (data, key_store):
        database = data if chain == "data" else key_store.database
        return _back_up(config, database, chain, location, _signer(key_store))


def preview(config: Config, location: BackupLocation) -> Outlook:
    """The server may be running."""
    with _opened(config) as warden, location.reading(config.data_dir) as file:
        return _compare(warden, file)[0]


def restore(
    config: Config, location: BackupLocation, keep_in: BackupLocation | None = None
) -> Restored:
    """One transaction drops, loads, migrates and replays, so a kill leaves the old data."""
    with (
        _opened(config) as warden,
        serving_lock.alone(config, warden.data),
        location.reading(config.data_dir) as file,
        job_lock(warden),
    ):
        outlook, held = _compare(warden, file)
        kept_in = _keep_present_data(warden, keep_in)
        heading, lines = archive.read(file, "data")
        with warden.data.write() as data:
            count = tables.replace(data, "data", heading.revision, lines)
            replayed = catching_up.after_restore(warden, data, heading.created_at, held)
        warden.data.scrub()
        attachments.remember_everywhere(warden)
        return Restored(outlook, kept_in, count, replayed, gaps.unaccepted(warden.key_store))


def catch_up(config: Config, drop: Drop) -> tuple[Replayed, gaps.Gap | None]:
    with _opened(config, may_lack_data=False) as warden:
        replayed = catching_up.catch_up(warden, drop)
        attachments.remember_everywhere(warden)
        return replayed, gaps.unaccepted(warden.key_store)


def accept_gap(config: Config, name: str, by: str) -> gaps.Gap:
    with _opened(config, may_lack_data=False) as warden:
        return gaps.accept(warden, name, by)


@contextmanager
def _opened(config: Config, *, may_lack_data: bool = True) -> Iterator[Warden]:
    """Without the replay that every other start has."""
    # Only the key store can vouch for a backup, so without one there is nothing to create.
    create = may_lack_data and presence.has_key_store(config)
    with open_databases(config, create=create) as (data, key_store):
        warden = Warden(config, data, key_store, _signer(key_store), HOLDERS)
        with closing(warden.engines):
            yield warden


def _compare(warden: Warden, file: IO[bytes]) -> tuple[Outlook, dict[str, Held]]:
    archive.verify(file, "data", warden.public_keys)
    heading, lines = archive.read(file, "data")
    backup, held = Contents(lines), {}
    with _explaining_damage():
        with warden.data.read() as data:
            lacking, present = backup.lacks(data), data.scalars(select(tenants.c.id)).all()
        for tenant in present:
            with warden.read(tenant) as tx:
                if holds.has_any(tx):
                    held[tenant] = Held(keyless.by_ids(tx), backup)
    carried = sum((each.counts for each in held.values()), Counter[str]())
    return Outlook(heading.created_at, lacking - carried, carried), held


def _keep_present_data(warden: Warden, place: BackupLocation | None) -> str | None:
    """And notes what only it knows: how far the journal went, and what left a store."""
    config = warden.config
    with warden.data.read() as data:
        if not (present := data.scalars(select(tenants.c.id)).all()):
            return None
        gaps.notice(warden.key_store, data)
    if place is None:
        (folder := config.data_dir / KEPT_FOLDER).mkdir(mode=0o700, exist_ok=True)
        place = BackupLocation(str(folder / f"{clock.now():%Y%m%dT%H%M%S.%fZ}.bak"))
    with _explaining_damage():
        _back_up(config, warden.data, "data", place, warden.signer)
    for tenant in present:
        with warden.read(tenant) as tx:
            rows.note_older_quarantine(tx)
    return place.address


@contextmanager
def _explaining_damage() -> Iterator[None]:
    try:
        yield
    except DBAPIError:
        raise SetupError(
            "The present data cannot be read, and may hold what must be kept. Move it aside, and "
            "restore into an empty database. Nothing was changed."
        ) from None


def _back_up(
    config: Config, database: Database, chain: Chain, place: BackupLocation, signer: signing.Signer
) -> archive.Heading:
    with place.writing(chain, config.data_dir) as file, database.read() as connection:
        heading = archive.Heading(revision=str(version_of(connection)), created_at=clock.now())
        kept = Omissions(connection).kept if chain == "data" else None
        archive.write(file, chain, heading, tables.dump(connection, chain, kept), signer.key)
    return heading


def _signer(key_store: KeyStore) -> signing.Signer:
    if signer := signing.current(key_store):
        return signer
    raise SetupError("The key store is empty. If it was lost, use `memwarden backup restore-keys`.")
