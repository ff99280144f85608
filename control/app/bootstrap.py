"""Opens an installation. Every process starts here, so that none skips the journal's replay."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from sqlalchemy import select

from control.assurance.backups import gaps
from control.assurance.backups.catching_up import catch_up
from control.base import locks
from control.base.db import Database
from control.base.errors import SetupError
from control.core import clock_notes, replicas
from control.core.audit_log import installation
from control.core.keys import signing
from control.core.keys.store import KeyStore
from control.core.settings.config import Config
from control.core.tenants import tenants
from control.core.warden import Warden, open_databases
from control.privacy.personal_data import HOLDERS
from control.rules.attachments.service import remember_everywhere


@contextmanager
def open_warden(config: Config, *, create: bool = False) -> Iterator[Warden]:
    """Open an installation. If its data was restored, what was decided since is applied first."""
    with open_databases(config, create=create) as (data, key_store):
        with locks.held(data, config.data_dir, "start"):
            replicas.require_its_keys(config, data, key_store)
            warden = Warden(config, data, key_store, _signer(data, key_store), HOLDERS)
        warden.opener = open_warden
        with closing(warden.engines):
            with warden.lock("start"):
                installation.open_log(data)
                catch_up(warden)
                gaps.require_none(key_store)
                remember_everywhere(warden)
            if gain := clock_notes.standing_gain(key_store):
                from control.assurance.clock_jumps.watching import review

                warden.clock_gain = gain
                review(warden)
            yield warden


def _signer(data: Database, key_store: KeyStore) -> signing.Signer:
    if signer := signing.current(key_store):
        return signer
    with data.read() as connection:
        if connection.execute(select(tenants).limit(1)).first():
            # With new keys every subject would look unknown, and so already erased.
            raise SetupError("The data has tenants but the key store is empty. Restore the keys.")
    return signing.create_first(key_store)
