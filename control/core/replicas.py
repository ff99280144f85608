"""Processes may have data folders of their own only if no key is kept in one."""

import time

from sqlalchemy import select

from control.base.db import Database
from control.base.errors import SetupError
from control.core import serving_lock
from control.core.keys.models import retired_keys, signing_keys, tenant_keys
from control.core.keys.store import KeyStore
from control.core.settings.config import Config
from control.core.settings.keys import LOCAL

KMS_FOLDER = "kms"
# PostgreSQL takes a moment to free the locks of a server that was killed.
PATIENCE_SECONDS = 5.0
_REMEDY = (
    "Give every process the same data folder, or put the key store on PostgreSQL and all root "
    "keys in AWS KMS or Vault."
)


def require_its_keys(config: Config, data: Database, key_store: KeyStore) -> None:
    """The caller holds the lock `start`, and has made no key yet."""
    root_keys = config.data_dir / KMS_FOLDER
    if not key_store.database.is_sqlite:
        signing, others = _local_keys(key_store)
        # One tenant's missing key stops only that tenant.
        if any(not (root_keys / key).exists() for key in signing) or (
            others and not root_keys.exists()
        ):
            raise SetupError(f"The installation's root keys are not in {root_keys}. {_REMEDY}")
        if config.settings.kms.default != LOCAL and not root_keys.exists():
            return
    # A copy is no better: a key would be made in one folder, or destroyed in only one.
    deadline = time.monotonic() + PATIENCE_SECONDS
    while serving_lock.is_served_from_elsewhere(config, data):
        if time.monotonic() >= deadline:
            raise SetupError(
                f"{config.data_dir} would hold keys, but a server of this installation is "
                f"running on another data folder. {_REMEDY}"
            )
        time.sleep(0.1)


def _local_keys(key_store: KeyStore) -> tuple[list[str], list[str]]:
    """The ids of the signing key's root key, and of the tenants' that still matter."""
    queries = (
        select(signing_keys.c.kms_key_id).where(signing_keys.c.wrapped != b""),
        select(tenant_keys.c.kms_key_id).where(tenant_keys.c.state != "wiped"),
        select(retired_keys.c.kms_key_id).filter_by(state="retiring"),
    )
    with key_store.database.read() as keys:
        signing, used, retiring = (
            list(keys.scalars(query.filter_by(kms_provider=LOCAL).limit(1))) for query in queries
        )
    return signing, used + retiring
