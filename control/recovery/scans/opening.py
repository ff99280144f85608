"""Streams a store's records."""

from collections.abc import Generator
from contextlib import ExitStack

from control.base.errors import not_found
from control.core.jobs import job_lock
from control.core.settings.config import Settings
from control.core.warden import Warden
from stores.attached import attach
from stores.contract import Record
from stores.settings import StoreSettings


def settings_of(settings: Settings, tenant: str, store: str) -> StoreSettings:
    if store not in settings.stores or tenant not in settings.stores[store].tenants:
        raise not_found("store of that tenant")
    return settings.stores[store]


def is_exclusive(warden: Warden, name: str) -> bool:
    """An embedded database can be open only once, so it is read under the job lock."""
    settings = warden.config.settings.stores[name]
    return settings.heavy and attach(settings, warden.config.base).files_id is not None


def stream(warden: Warden, name: str, patience: float) -> Generator[Record, None, None]:
    """Raises `StoreError`, or `Busy` after waiting that many seconds for the job lock."""
    store = attach(warden.config.settings.stores[name], warden.config.base)
    with ExitStack() as held:
        if is_exclusive(warden, name):
            held.enter_context(job_lock(warden, patience))
        held.enter_context(store.session())
        yield from store.scan(vectors=False, common=True)
