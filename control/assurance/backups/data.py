"""Backs up and restores the data. Such a backup holds no key and no journal."""

from contextlib import closing
from dataclasses import dataclass
from datetime import datetime

from control.assurance.backups import archive, catching_up, tables
from control.assurance.backups.location import BackupLocation
from control.assurance.backups.outcome import Drop, Replayed
from control.base import clock
from control.base.errors import SetupError
from control.core import presence, serving_lock
from control.core.jobs import job_lock
from control.core.keys import signing
from control.core.keys.store import KeyStore
from control.core.migrations.versions import Chain, version_of
from control.core.settings.config import Config
from control.core.warden import Warden, open_databases
from control.privacy.personal_data import HOLDERS
from control.rules.attachments import service as attachments


@dataclass(frozen=True)
class Restored:
    backed_up_at: datetime
    rows: int
    replayed: Replayed


def create(config: Config, location: BackupLocation, chain: Chain = "data") -> archive.Heading:
    """One transaction reads everything, so the server may be running."""
    with open_databases(config) as (data, key_store):
        key = _signer(key_store).key
        database = data if chain == "data" else key_store.database
        with location.writing(chain, config.data_dir) as file, database.read() as connection:
            heading = archive.Heading(revision=str(version_of(connection)), created_at=clock.now())
            archive.write(file, chain, heading, tables.dump(connection, chain), key)
    return heading


def restore(config: Config, location: BackupLocation) -> Restored:
    """One transaction drops, loads, migrates and replays, so a kill leaves the old data."""
    with (
        # Only the key store can vouch for a backup, so without one there is nothing to create.
        open_databases(config, create=presence.has_key_store(config)) as (data, key_store),
        serving_lock.alone(config, data),
        location.reading(config.data_dir) as file,
    ):
        warden = Warden(config, data, key_store, _signer(key_store), HOLDERS)
        with closing(warden.engines), job_lock(warden):
            archive.verify(file, "data", warden.public_keys)
            heading, lines = archive.read(file, "data")
            with data.write() as connection:
                rows = tables.replace(connection, "data", heading.revision, lines)
                replayed = catching_up.after_restore(warden, connection, heading.created_at)
            data.scrub()
            attachments.remember_everywhere(warden)
    return Restored(heading.created_at, rows, replayed)


def catch_up(config: Config, drop: Drop) -> Replayed:
    with open_databases(config) as (data, key_store):
        warden = Warden(config, data, key_store, _signer(key_store), HOLDERS)
        with closing(warden.engines):
            replayed = catching_up.catch_up(warden, drop)
            attachments.remember_everywhere(warden)
    return replayed


def _signer(key_store: KeyStore) -> signing.Signer:
    if signer := signing.current(key_store):
        return signer
    raise SetupError("The key store is empty. If it was lost, use `memwarden backup restore-keys`.")
