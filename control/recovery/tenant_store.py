"""One tenant's part of an attached store, which scans, snapshots and rollbacks work on."""

from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar, cast

from control.access.caller import Caller
from control.base.errors import Problem, not_found
from control.core import subprocess_runner
from control.core.jobs import store_lock
from control.core.settings.config import Settings
from control.core.transaction import Actor, Tx
from control.core.warden import Warden
from stores.contract import Image, Record, Store, StoreError
from stores.settings import StoreSettings

Result = TypeVar("Result")


def settings_of(settings: Settings, tenant: str, store: str) -> StoreSettings:
    if store not in settings.stores or tenant not in settings.stores[store].tenants:
        raise not_found("store of that tenant")
    return settings.stores[store]


@dataclass(frozen=True)
class TenantStore:
    warden: Warden
    tenant: str
    actor: Actor
    name: str

    @staticmethod
    def of(caller: Caller, name: str) -> "TenantStore":
        return TenantStore(caller.warden, caller.tenant, caller.principal.actor, name)

    @property
    def settings(self) -> StoreSettings:
        """Raises unless the config gives the tenant this store."""
        return settings_of(self.warden.config.settings, self.tenant, self.name)

    @property
    def columns(self) -> dict[str, str]:
        """The values by which its rows are found in any table."""
        return {"tenant_id": self.tenant, "store": self.name}

    def read(self) -> AbstractContextManager[Tx]:
        return self.warden.read(self.tenant)

    def write(self) -> AbstractContextManager[Tx]:
        return self.warden.write(self.tenant, self.actor)

    @cached_property
    def connector(self) -> Store:
        return self.warden.config.store(self.name)

    @property
    def is_exclusive(self) -> bool:
        """An embedded database can be open only once, so it is read under its lock."""
        return self.settings.heavy and self.connector.files_id is not None

    def with_text(self, image: Image, text: str) -> Image | None:
        """The same file with other lines. None for a record that is more than its text."""
        # A heavy client must stay out of the server. Its rows are no files anyway.
        return None if self.settings.heavy else self.connector.with_text(image, text)

    def stream(self, patience: float) -> Generator[Record, None, None]:
        """Raises `StoreError`, or `Busy` after waiting that many seconds for its lock."""
        with ExitStack() as held:
            if self.is_exclusive:
                held.enter_context(store_lock(self.warden, self.name, patience))
            held.enter_context(self.connector.session())
            yield from self.connector.scan(vectors=False, common=True)

    def run(self, work: Callable[..., Result], *args: Any) -> Result:
        """Calls `work(self, *args)`. A server does so in a child process if the store is heavy."""
        errand = (self.tenant, self.actor, self.name, work, args)
        if not (self.settings.heavy and self.warden.serves):
            return _run(self.warden, *errand)
        try:
            return cast(Result, subprocess_runner.run(self.warden, _run, *errand))
        except ChildProcessError:
            raise _unavailable("The work on the store was cut short.") from None


def _run(
    warden: Warden, tenant: str, actor: Actor, name: str, work: Callable[..., Result], args: Any
) -> Result:
    try:
        return work(TenantStore(warden, tenant, actor, name), *args)
    except StoreError as error:
        raise _unavailable(f"The store failed: {error}.") from None


def _unavailable(detail: str) -> Problem:
    return Problem(503, "store_unavailable", detail)
