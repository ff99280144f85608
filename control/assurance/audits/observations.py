"""What a check is given, and what it gives back."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from control.assurance.audits.schemas import Severity
from control.core.jobs import store_lock, tenant_lock
from control.core.transaction import SYSTEM, Tx
from control.core.warden import Warden
from control.rules.attachments import service as attachments
from stores.contract import Store

UNCHECKED = "unchecked"
MAX_EXAMPLES = 20


@dataclass(frozen=True)
class Observation:
    """It reaches auditors and the webhook, so it holds only ids, labels and counts."""

    kind: str
    severity: Severity
    detail: str
    remedy: str
    store: str | None = None
    key: str = ""  # tells apart two of one kind in one store
    amount: int = 0
    evidence: dict[str, Any] = field(default_factory=dict)
    # While it stands, nothing else that the check found in its store counts as resolved.
    obscures: bool = False


def unchecked(cause: object, store: str | None = None, key: str = "") -> Observation:
    detail = f"Could not be checked: {str(cause).removesuffix('.')}."
    remedy = "Remove the cause, and run the audit again."
    return Observation(UNCHECKED, "warning", detail, remedy, store, key, obscures=True)


class Off(Exception):  # noqa: N818
    """The check has nothing to look at, for the reason given."""


class Audit:
    def __init__(
        self, warden: Warden, tenant: str, run_id: str, now: datetime, *, scheduled: bool
    ) -> None:
        self.tenant, self.run_id, self.now, self.scheduled = tenant, run_id, now, scheduled
        self.warden = warden  # for its locks, and for the erasures that a check runs
        self.config, self.engines, self.key_store = warden.config, warden.engines, warden.key_store
        settings = warden.config.settings
        self.settings, self.webhook = settings.audits, settings.alerts.webhook
        self.index_settings = settings.index
        self.attached = settings.stores_of(tenant)

    def missing(self) -> list[Observation]:
        """For each store that has left the config. A check that would have read it yields this."""
        with self.read() as tx:
            names = attachments.missing(tx, self.config.settings)
        return [unchecked(attachments.MISSING, name) for name in names]

    @property
    def is_wiped(self) -> bool:
        return self.key_store.is_wiped(self.tenant)

    def require_key(self) -> None:
        if self.is_wiped:
            raise Off("The tenant's key is destroyed.")

    def read(self) -> AbstractContextManager[Tx]:
        return self.warden.read(self.tenant)

    def write(self) -> AbstractContextManager[Tx]:
        return self.warden.write(self.tenant, SYSTEM)

    def between_erasures(self) -> AbstractContextManager[None]:
        return tenant_lock(self.warden, self.tenant)

    @contextmanager
    def visiting(self, name: str, store: Store) -> Iterator[Store]:
        with self.between_erasures(), store_lock(self.warden, name), store.session():
            yield store
